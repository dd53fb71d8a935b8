import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.datasets import load_sample_image

from tests.cli.support import result_of, run
from tests.images import discs
from tests.support import data_file

TRUTH = discs()
SIZES = np.bincount(TRUTH.ravel())[1:]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.uint8(60 * TRUTH)).save("discs.png")
    volume = np.repeat(TRUTH[..., None], 8, axis=2) * np.linspace(60, 140, 96)[:, None, None]
    nibabel.Nifti1Image(volume, np.diag([1, 1, 2.5, 1])).to_filename("scan.nii")


def test_a_scan_is_measured_and_every_output_written(tmp_path):
    files = {"-o": "l.nii.gz", "--memberships": "m.nii", "--corrected": "c.nii"}
    files |= {"--overlay": "o.png", "--report": "r.html"}
    options = [word for pair in files.items() for word in pair]
    result = result_of("segment", "scan.nii", "-k", 3, "--bias-field", *options)
    assert (result["sizes"], result["unit"], result["warnings"]) == (list(8 * SIZES), "mm³", [])
    assert result["extents"] == pytest.approx(20 * SIZES)
    labels, shares, even = (nibabel.load(name) for name in ("l.nii.gz", "m.nii", "c.nii"))
    assert np.array_equal(labels.dataobj[..., 3], TRUTH)
    assert np.array_equal(shares.get_fdata().argmax(axis=3) + 1, labels.dataobj)
    assert np.ptp(even.get_fdata()[TRUTH == 1]) < 3
    assert labels.affine[2, 2] == 2.5
    assert np.asarray(Image.open("o.png")).std() > 20
    assert f"{20 * SIZES[0]:,}" in (tmp_path / "r.html").read_text()


def test_transparent_masked_and_no_data_pixels_get_label_0():
    alpha, mask = np.full((2, 96, 96), 255, np.uint8)
    alpha[:3], mask[:, :5] = 0, 0
    grey = np.uint8(60 * TRUTH)
    grey[-1] = 7
    Image.fromarray(np.dstack([grey, alpha])).save("a.png")
    Image.fromarray(mask).save("mask.png")
    printed = run("segment", "a.png", "-k", 3, "--mask", "mask.png", "--nodata", 7, "-o", "l.png")
    assert np.array_equal(Image.open("l.png"), TRUTH * (alpha & mask > 0) * (grey != 7))
    assert f"{SIZES[1]:,}" in printed.stdout


def test_a_landsat_scene():
    source = data_file("images/landsat7_olinda.tif")
    result = result_of("segment", source, "-k", 4, "-o", "l.tif")
    assert sum(result["extents"]) == pytest.approx(352 * 349 * 28.5**2)
    with tifffile.TiffFile(source) as scene, tifffile.TiffFile("l.tif") as labels:
        assert scene.geotiff_metadata == labels.geotiff_metadata
        sea = scene.asarray()[..., 4] < 20
        assert ((labels.asarray() == 1) == sea).mean() > 0.98
    assert "georeferencing" in result_of("segment", source, "-k", 4, "-o", "l.png")["warnings"][0]


@pytest.mark.parametrize("flags", [[], ["--dither"]])
def test_quantize_reports_what_it_wrote(tmp_path, flags):
    photo = load_sample_image("china.jpg")[::3, ::3]
    Image.fromarray(photo).save("photo.png")
    result = result_of("quantize", "photo.png", "-k", 16, "-o", "small.png", *flags)
    with Image.open("small.png") as small:
        assert (small.mode, len(small.getcolors())) == ("P", 16)
        error = np.mean(np.subtract(small.convert("RGB"), photo, dtype=float) ** 2)
    assert result["psnr"] == pytest.approx(10 * np.log10(255**2 / error))
    assert result["output_bytes"] == (tmp_path / "small.png").stat().st_size
    assert result["output_bytes"] < result["input_bytes"] / 4


def test_quantize_keeps_alpha_and_scales_deep_images():
    assert "3 colours, no loss" in run("quantize", "discs.png", "-k", 8).stdout
    tifffile.imwrite("a.tif", np.where(TRUTH > 1, 1000.0 * TRUTH, np.nan))
    assert result_of("quantize", "a.tif", "-o", "a.png")["psnr"] is None
    expected = np.array([[0, 0], [0, 255], [255, 255]])[TRUTH - 1]
    assert np.array_equal(Image.open("a.png").convert("RGBA").convert("LA"), expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment scan.nii -k 3 --mask discs.png -o l.nii", "mask discs.png has shape 96 × 96,"),
        ("segment scan.nii -k 3 -o l.nii --memberships m.png", "Cannot write m.png"),
        ("segment scan.nii -k 3 -o l.png", "Cannot write l.png"),
        ("segment discs.png -k 3 -o l.jpg", "Cannot write l.jpg"),
        ("segment discs.png -k 3 -o discs.png", "would overwrite"),
        ("segment discs.png -k 3 --corrected c.png", "Add --bias-field"),
        ("segment discs.png -k 3 --spatial much", "--spatial must be"),
        ("segment none.png -k 3", "none.png: No such file"),
        ("quantize scan.nii -o l.png", "is a volume"),
        ("quantize discs.png -o l.gif", "End its name with .png"),
    ],
)
def test_refusals_leave_nothing_behind(tmp_path, line, message):
    finished = run(*line.split())
    assert finished.exit_code == 2
    assert message in finished.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["discs.png", "scan.nii"]
