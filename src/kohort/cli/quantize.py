"""``kohort quantize``."""

import math
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kohort.cli._options import Json, Quiet, Seed
from kohort.cli._session import Session, refuse_overwriting, session

if TYPE_CHECKING:
    from kohort._types import Array
    from kohort.io.images import Raster

_FILLS_16_BITS = 1 << 14


def _eight_bit(run: Session, raster: "Raster") -> "Array":
    """What a PNG can show of an image: 8-bit grey or RGB, with alpha where pixels are missing."""
    import numpy as np

    values, bands = raster.values, raster.values.shape[-1]
    valid = None if raster.nodata is None and values.dtype.kind != "f" else raster.valid()
    if bands not in (1, 3):
        values = values[..., : 3 if bands > 3 else 1]
        run.warn(f"A PNG cannot hold {bands} bands; took the first {values.shape[-1]}.")
    if values.dtype != np.uint8:
        known = values if valid is None else values[valid]
        low, high = (float(known.min()), float(known.max())) if known.size else (0, 1)
        if values.dtype.name == "uint16" and high >= _FILLS_16_BITS:
            low, high = 0, 65535
        elif low >= 0 and high <= 1:
            low, high = 0, 1
        run.note(
            f"Scaled the values from {low:g} to {high:g} to 8 bits; the PSNR is against those."
        )
        shares = (np.nan_to_num(values).clip(low, high) - low) / (high - low or 1)
        values = (255 * shares).round().astype(np.uint8)
    if valid is None or valid.all():
        return values if raster.alpha is None else np.dstack([values, raster.alpha])
    return np.dstack([values, valid * (np.uint8(255) if raster.alpha is None else raster.alpha)])


def quantize(
    source: Annotated[Path, Argument(metavar="IMAGE", help="A PNG, JPEG or TIFF file.")],
    k: Annotated[int, Option("-k", min=1, max=256, help="The number of colours.")] = 256,
    output: Annotated[Path | None, Option("--output", "-o", help="Write this palette PNG.")] = None,
    dither: Annotated[bool, Option("--dither", help="Hide the bands in gradients.")] = False,
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Reduce an image to a few colours, as a palette PNG.

    Example: kohort quantize photo.jpg -k 64 -o small.png
    """
    with session(as_json=as_json, quiet=quiet) as run:
        from rich.filesize import decimal

        from kohort.io.images import check_output, read_image, write_palette

        refuse_overwriting([source], output)
        if output and output.suffix.lower() != ".png":
            raise ValueError(f"Cannot write {output}: the result is a PNG. End its name with .png.")
        raster, before = read_image(source), source.stat().st_size
        if len(raster.grid) != 2:
            raise ValueError(f"{source} is a volume, which a PNG cannot hold. Export one slice.")
        if output:
            check_output(output, raster, fits_png=True)

        from kohort import compression

        with run.working("Choosing colours"), tempfile.TemporaryDirectory() as folder:
            result = compression.quantize(_eight_bit(run, raster), k, seed, dither=dither)
            target = output or Path(folder, "trial.png")
            write_palette(target, result.indices, result.palette, raster.icc_profile)
            after = target.stat().st_size
        is_exact = math.isinf(result.psnr)
        quality = "no loss" if is_exact else f"PSNR {result.psnr:.2f} dB"
        run.say(f"{len(result.palette)} colours, {quality}")
        run.say(
            f"{decimal(before)} before, {decimal(after)} as a palette PNG ({after / before:.0%})"
        )
        if after > before:
            run.note("The original is smaller, as a JPEG of a photo usually is.")
        if not output:
            run.note("Nothing was written. Add -o FILE.png to keep the result.")
        run.result = {
            "k": len(result.palette),
            "shape": raster.grid,
            "psnr": None if is_exact else result.psnr,
            "input_bytes": before,
            "output_bytes": after,
            "palette": result.palette.tolist(),
        }
