import struct
import sys
import zlib

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from kohort.io.images import read_image, read_mask, upright, write_image, write_palette

RGB = np.random.default_rng(0).integers(1, 255, (40, 50, 3), np.uint8)
VOLUME = np.random.default_rng(0).integers(1000, size=(20, 30, 25), dtype=np.int16)
AFFINE = np.array([[0, -2.0, 0, 5], [1.5, 0, 0, -7], [0, 0, 3, 9], [0, 0, 0, 1]])


def geotags(units=9001, model=1):
    keys = 1, 1, 0, 3, 1024, 0, 1, model, 3072, 0, 1, 31985, 3076, 0, 1, units
    return [
        (33550, "d", 3, (10, 20, 0), True),
        (33922, "d", 6, (0, 0, 0, 5e5, 9e6, 0), True),
        (34735, "H", len(keys), keys, True),
    ]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_pictures_are_grey_or_colour(tmp_path, name, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / name)
    values = read_image(tmp_path / name).values
    expected = np.atleast_3d(image.convert("RGB" if mode == "P" else mode))
    assert np.array_equal(values > 0, expected) if mode == "1" else np.array_equal(values, expected)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_16_bits_and_transparency(tmp_path, name):
    deep = RGB[..., 0] * np.uint16(250)
    Image.fromarray(deep).save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name).values[..., 0], deep)
    alpha = RGB[..., 1] // 128 * 200
    Image.fromarray(np.dstack([RGB, alpha])).save(tmp_path / name)
    raster = read_image(tmp_path / name)
    assert np.array_equal(raster.values, RGB)
    assert np.array_equal(raster.alpha, alpha)
    assert np.array_equal(raster.valid(), alpha > 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    for name in "a.png", "a.tif", "a.jpg":
        Image.fromarray(RGB).save(tmp_path / name, exif=exif)
    png, tif, jpg = (read_image(tmp_path / name).values for name in ("a.png", "a.tif", "a.jpg"))
    assert np.array_equal(png, tif)
    assert png.shape == jpg.shape == ((50, 40, 3) if orientation > 4 else (40, 50, 3))
    assert orientation != 6 or np.array_equal(png, np.rot90(RGB, -1))


@pytest.mark.parametrize(
    "layout",
    [
        {"planarconfig": "contig", "compression": "lzw"},
        {"planarconfig": "separate", "byteorder": ">", "tile": (16, 16)},
    ],
)
def test_a_scene_keeps_its_place_and_masks_its_gaps(tmp_path, layout):
    bands = np.dstack([RGB, RGB]).astype(np.int16)
    bands[0, 0, 2] = -9999
    stored = bands if layout["planarconfig"] == "contig" else np.moveaxis(bands, 2, 0)
    tags = [*geotags(), (42113, "s", 0, "-9999", True)]
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", extratags=tags, **layout)
    raster = read_image(tmp_path / "a.tif")
    assert np.array_equal(raster.values, bands)
    assert (np.flatnonzero(~raster.valid()).tolist(), raster.scale) == ([0], (200, "m²"))
    write_image(tmp_path / "b.tif", RGB[..., 0], raster, nodata=0)
    with tifffile.TiffFile(tmp_path / "a.tif") as a, tifffile.TiffFile(tmp_path / "b.tif") as b:
        assert a.geotiff_metadata == b.geotiff_metadata
        assert b.pages.first.tags[42113].value == "0"
        assert np.array_equal(b.asarray(), RGB[..., 0])


def test_scales_in_feet_degrees_and_micrometres(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, RGB, extratags=geotags(units=9002))
    assert read_image(path).scale == (pytest.approx(200 * 0.3048**2), "m²")
    tifffile.imwrite(path, RGB, extratags=geotags(model=2))
    assert read_image(path).scale is None
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 3}
    tifffile.imwrite(path, VOLUME, imagej=True, resolution=(2, 2), metadata=metadata)
    assert (read_image(path).scale, read_image(path).grid) == ((0.75, "µm³"), VOLUME.shape)


def test_unnamed_axes_of_a_tiff(tmp_path):
    for values, grid in (VOLUME, VOLUME.shape), (VOLUME[..., :6], VOLUME.shape[:2]):
        tifffile.imwrite(tmp_path / "a.tif", values)
        assert read_image(tmp_path / "a.tif").grid == grid


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_scan_keeps_its_affine_but_not_its_scaling(tmp_path, kind):
    source = kind(VOLUME, AFFINE)
    source.header.set_slope_inter(0.5, 100)
    source.set_qform(AFFINE, "scanner")
    source.set_sform(AFFINE, "mni")
    source.to_filename(tmp_path / "a.nii.gz")
    raster = read_image(tmp_path / "a.nii.gz")
    assert np.array_equal(raster.values[..., 0], 0.5 * VOLUME + 100)
    assert raster.scale == (pytest.approx(9), "mm³")
    assert (upright(raster).grid, upright(raster).spacing) == ((25, 20, 30), (3, 1.5, 2))
    for values in (VOLUME % 4).astype(np.uint8), np.float32(VOLUME[..., None] / [3, 7]):
        write_image(tmp_path / "b.nii", values, raster)
        written = nibabel.load(tmp_path / "b.nii", mmap=False)
        np.testing.assert_array_equal(np.asarray(written.dataobj), values, strict=True)
        assert np.array_equal(written.affine, AFFINE)
        assert (written.header["qform_code"], written.header["sform_code"]) == (1, 4)


def test_masks(tmp_path):
    nibabel.Nifti1Image(VOLUME, AFFINE).to_filename(tmp_path / "a.nii")
    nibabel.Nifti1Image(VOLUME % 2, np.eye(4)).to_filename(tmp_path / "moved.nii")
    nibabel.Nifti1Image(VOLUME[1:], AFFINE).to_filename(tmp_path / "short.nii")
    raster = read_image(tmp_path / "a.nii")
    with pytest.warns(UserWarning, match="another affine"):
        assert np.array_equal(read_mask(tmp_path / "moved.nii", raster), VOLUME % 2)
    with pytest.raises(ValueError, match=r"short\.nii has shape 19 × 30 × 25.*20 × 30 × 25"):
        read_mask(tmp_path / "short.nii", raster)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_palette_files(tmp_path, channels):
    palette, indices = RGB.reshape(-1, channels)[:5], RGB[..., 0] % 5
    write_palette(tmp_path / "a.png", indices, palette)
    with Image.open(tmp_path / "a.png") as image:
        assert image.mode == "P"
        mode = ["L", "LA", "RGB", "RGBA"][channels - 1]
        assert np.array_equal(np.atleast_3d(image.convert("RGBA").convert(mode)), palette[indices])


@pytest.mark.parametrize("share", [0.001, 0.5, 0.9])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "pages.tif", "a.nii", "a.nii.gz"])
def test_truncated_files(tmp_path, name, share):
    path = tmp_path / name
    if ".nii" in name:
        nibabel.Nifti1Image(VOLUME, AFFINE).to_filename(path)
    else:
        pages = {"append_images": [Image.fromarray(RGB)] * 7} if name == "pages.tif" else {}
        Image.fromarray(RGB).save(path, **pages, save_all=bool(pages))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"Cannot read .*{name}.*damaged"):
        read_image(path)


@pytest.mark.parametrize("side", [13_000, 30_000])
def test_headers_that_claim_too_much(tmp_path, side):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    png = bytearray((tmp_path / "a.png").read_bytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    tifffile.imwrite(tmp_path / "a.tif", RGB, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in 256, 257:
            file.pages.first.tags[tag].overwrite(side)
    header = nibabel.Nifti1Header()
    header.set_data_shape((side, side, 1))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    for name in "a.png", "a.tif", "a.nii":
        with pytest.raises(ValueError, match="limit is 150,000,000 pixels"):
            read_image(tmp_path / name)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", RGB)
    monkeypatch.delitem(sys.modules, "kohort.io.images.tiff", raising=False)
    monkeypatch.setitem(sys.modules, "tifffile", None)
    with pytest.raises(ValueError, match=r"needs the tifffile package.*kohort\[images\]"):
        read_image(tmp_path / "a.tif")
