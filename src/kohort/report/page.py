"""From sections to one HTML file that needs no script, network or other file."""

import base64
import io
import os
import warnings
from collections.abc import Sequence

import jinja2
import matplotlib
from matplotlib.figure import Figure

import kohort
from kohort.explanation.wording import readable
from kohort.io.files import replacing
from kohort.report.parts import Picture, Section

_STYLE = {
    "text.parse_math": False,  # a column may be named "$ in, $ out"
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "kohort",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 11,
}
_CONTROLS = dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - {9, 10}, "\ufffd")  # XML forbids them


def _image_address(picture: Picture) -> str:
    svg = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not|constrained_layout")
        figure = Figure(picture.size, layout="constrained")
        picture.draw(figure if picture.whole_figure else figure.add_subplot())
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    content = svg.getvalue().translate(_CONTROLS).encode(errors="replace")
    return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"


def write_page(
    path: str | os.PathLike[str],
    title: str,
    lead: str,
    sections: Sequence[Section],
    cautions: Sequence[str] = (),
) -> None:
    """Write a report, whole or not at all. `lead` is its answer in a sentence or two."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        address=_image_address, readable=readable, kind=lambda part: type(part).__name__
    )
    page = environment.get_template("page.html").render(
        title=title, lead=lead, sections=sections, cautions=cautions, version=kohort.__version__
    )
    with replacing(path) as draft:
        draft.write_text(page.translate(_CONTROLS), encoding="utf-8", errors="replace")
