"""``kohort segment``."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from kohort.cli._options import Json, Quiet, Report, Seed
from kohort.cli._session import Session, refuse_overwriting, session

if TYPE_CHECKING:
    from kohort.io.images import Raster
    from kohort.segmentation import Segmentation

_MOST_BANDS_SHOWN = 8
_MUCH_BACKGROUND = 0.2


def _writing(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Writing")


@dataclass(frozen=True)
class Outputs:
    """The files to write."""

    output: Annotated[
        Path | None, _writing("The labels: .png, .tif, .nii.gz.", "--output", "-o")
    ] = None
    memberships: Annotated[Path | None, _writing("A map for each segment: .tif, .nii.gz.")] = None
    corrected: Annotated[Path | None, _writing("The image without its shading.")] = None
    overlay: Annotated[Path | None, _writing("A picture of the segments: .png, .svg, .pdf.")] = None
    report: Report = None

    def check(self, raster: "Raster") -> None:
        """Refuse, before any work, a name whose format cannot hold its result."""
        from kohort.io.images import check_output

        kind = raster.values.dtype.name, raster.values.shape[-1]
        is_plain = kind in (("uint8", 1), ("uint8", 3), ("uint16", 1))
        for path, fits_png in (
            (self.output, True),
            (self.memberships, False),
            (self.corrected, is_plain),
        ):
            if path:
                check_output(path, raster, fits_png=fits_png)
        if self.overlay and self.overlay.suffix.lower() not in (".png", ".jpg", ".svg", ".pdf"):
            raise ValueError(f"Cannot write {self.overlay}. End its name with .png, .svg or .pdf.")

    def write(self, raster: "Raster", result: "Segmentation") -> None:
        """Write the images."""
        import numpy as np

        from kohort.io.images import write_image

        if self.memberships:  # first, as they may not fit in memory
            write_image(self.memberships, result.memberships, raster)
        if self.output:
            from kohort.plot.images import segment_colours

            colours = segment_colours(len(result.centers))
            write_image(self.output, result.labels, raster, nodata=0, palette=colours)
        if self.corrected and result.corrected is not None:
            write_image(
                self.corrected, result.corrected.astype(np.float32), raster, nodata=raster.nodata
            )
        if self.overlay:
            from matplotlib.figure import Figure

            from kohort.io.files import replacing
            from kohort.report.segments import overlay_picture

            picture = overlay_picture(raster, result)
            figure = Figure(picture.size, layout="constrained")
            picture.draw(figure.add_subplot())
            with replacing(self.overlay) as draft:
                figure.savefig(draft, dpi=150, bbox_inches="tight")


def _weight(text: str) -> Any:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise ValueError(f"--spatial must be auto or a number such as 0.7; got {text}.") from None


def _table(raster: "Raster", result: "Segmentation") -> tuple[list[str], list[list[str]]]:
    header = ["segment", "voxels" if len(raster.grid) == 3 else "pixels", "share"]
    header += [raster.scale.unit, "centre"] if raster.scale else ["centre"]
    rows, sizes = [], result.sizes
    for label, (size, centre) in enumerate(zip(sizes, result.centers, strict=True), 1):
        shown = [f"{value:.5g}" for value in centre[:_MOST_BANDS_SHOWN].round(12)]
        row = [str(label), f"{size:,}", f"{size / sizes.sum():.1%}"]
        if raster.scale:
            extent = size * raster.scale.size
            row.append(f"{extent:,.0f}" if extent >= 1000 else f"{extent:.4g}")
        rows.append([*row, " ".join(shown) + " …" * (len(centre) > _MOST_BANDS_SHOWN)])
    return header, rows


def _describe(run: Session, raster: "Raster", result: "Segmentation") -> None:
    run.note(
        f"The noise is about {result.noise.mean():.3g}. Used {result.method}, with a weight of "
        f"{result.spatial:.2g} on the neighbours."
    )
    if result.bias is not None and not result.bias.any():
        run.note("Found no shading to correct.")
    run.table(*_table(raster, result))
    sizes = result.sizes
    run.result = {
        "k": len(sizes),
        "shape": raster.grid,
        "bands": raster.values.shape[-1],
        "method": result.method,
        "spatial": result.spatial,
        "noise": result.noise.tolist(),
        "centers": result.centers.tolist(),
        "sizes": sizes.tolist(),
        "unit": raster.scale and raster.scale.unit,
        "extents": raster.scale and (sizes * raster.scale.size).tolist(),
    }


def segment(
    source: Annotated[Path, Argument(metavar="IMAGE", help="A PNG, JPEG, TIFF or NIfTI file.")],
    k: Annotated[int, Option("-k", min=1, max=255, help="The number of segments.")],
    mask: Annotated[Path | None, Option(help="Segment only where this image is not 0.")] = None,
    nodata: Annotated[float | None, Option(help="Leave out the pixels of this value.")] = None,
    bias_field: Annotated[bool, Option("--bias-field", help="Remove smooth shading.")] = False,
    method: Annotated[
        Literal["auto", "kmeans", "fcm", "kfcm", "gmm"], Option(help="How to form the segments.")
    ] = "auto",
    spatial: Annotated[
        str, Option(metavar="auto|WEIGHT", help="The weight of a pixel's neighbours; 0 for none.")
    ] = "auto",
    outputs: Outputs = Outputs(),
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Divide a picture, a scene or a scan into segments, and measure them.

    Example: kohort segment scan.nii.gz -k 3 --mask brain.nii.gz -o tissues.nii.gz
    """
    with session(as_json=as_json, quiet=quiet) as run:
        from kohort.io.images import read_image, read_mask

        weight = _weight(spatial)
        refuse_overwriting([source, mask], *vars(outputs).values())
        if outputs.corrected and not bias_field:
            raise ValueError("--corrected is the image without its shading. Add --bias-field.")
        raster = read_image(source)
        raster = raster if nodata is None else replace(raster, nodata=nodata)
        outputs.check(raster)
        inside = raster.valid() & (True if mask is None else read_mask(mask, raster))
        bands, left_out = raster.values.shape[-1], inside.size - int(inside.sum())
        run.note(
            f"Read {' × '.join(map(str, raster.grid))} pixels"
            + f" of {bands} bands" * (bands > 1)
            + f"; {left_out:,} are masked." * bool(left_out)
            + "." * (not left_out)
        )
        if not left_out and (zeros := 1 - raster.values.any(axis=-1).mean()) > _MUCH_BACKGROUND:
            run.note(f"{zeros:.0%} of the pixels are 0. If they are background, add --nodata 0.")

        from kohort import segmentation

        with run.working("Segmenting"):
            try:
                result = segmentation.segment(
                    raster.values, k, method, inside, weight, bias_field, -1, seed
                )
            except ValueError as error:
                raise ValueError(f"Cannot segment {source}: {error}") from error
        _describe(run, raster, result)
        outputs.write(raster, result)
        if outputs.report:
            from kohort.report import write_page
            from kohort.report.segments import segment_sections

            sections = segment_sections(raster, result, *_table(raster, result))
            lead = f"{result.sizes.sum():,} pixels in {k} segments, numbered from dark to bright."
            write_page(outputs.report, f"Segments of {source.name}", lead, sections, run.warnings)
