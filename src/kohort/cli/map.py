"""``kohort map``."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

from kohort.cli._options import (
    Device,
    Json,
    Model,
    Output,
    PreparationOptions,
    Quiet,
    Report,
    Seed,
    Table,
)
from kohort.cli._session import session

if TYPE_CHECKING:
    from kohort.cli._table import Prepared
    from kohort.explanation.groups import Group

_SHAPE = "Rows by columns of units, such as 12x8; one number is a chain."
_SHADES = " ░▒▓█"
_WIDEST = 60
_MOST_CLASS_MAPS = 3


def _shape(text: str) -> Any:
    if text == "auto":
        return text
    if not re.fullmatch(r"[1-9]\d{0,8}([x×][1-9]\d{0,8})*", text.lower()):
        raise BadParameter(f"{text!r} is neither auto nor like 12x8.", param_hint="--shape")
    return tuple(map(int, re.findall(r"\d+", text)))


def _tell_map(data: "Prepared", som: Any) -> str:
    """Print the U-matrix and the errors, and return a sentence about them."""
    import numpy as np

    run, heights = data.run, np.atleast_2d(som.u_matrix_)
    errors = som.quantization_error(data.X), som.topographic_error(data.X)
    run.result |= {
        "shape": list(som.shape_),
        "quantization_error": errors[0],
        "topographic_error": errors[1],
        "hits": som.hits_.astype(int).tolist(),
    }
    if heights.ndim == 2 and max(heights.shape) <= _WIDEST and np.ptp(heights) > 0:
        levels = (heights - heights.min()) / np.ptp(heights) * (len(_SHADES) - 1e-9)
        run.say("Blank basins are groups; solid ridges part them.")
        for line in levels.astype(int):
            run.say(f"  │{''.join(_SHADES[level] * 2 for level in line)}│")
    sentence = (
        f"On a map of {' × '.join(map(str, som.shape_))} units, a row is {errors[0]:.3g} from its "
        f"unit on average (quantization error), and for {errors[1]:.1%} of the rows the two best "
        "units are not neighbours (topographic error)."
    )
    run.say(sentence)
    return sentence


def _report(
    path: Path, data: "Prepared", som: Any, lead: str, labels: Any, groups: "list[Group]"
) -> None:
    from kohort.cli._explain import group_sections
    from kohort.cli._prototypes import in_own_units
    from kohort.report.maps import map_section, planes_section

    kinds = [c.name for c in data.preparation.decisions("description") if 1 < len(c.levels) <= 40]
    classes = {"group": labels} if groups else {}
    for name in kinds[:_MOST_CLASS_MAPS]:
        classes[f"“{name}”"] = data.column(name).fill_null("(gap)").to_numpy()
    sections = [
        map_section(som, data.X, classes),
        planes_section(som, *in_own_units(data.preparation, som.cluster_centers_)),
        *(group_sections(data, labels, groups, {}) if groups else ()),
    ]
    data.report(path, "The map of", lead, sections)


def map_table(
    source: Table,
    shape: Annotated[str, Option(metavar="RxC|auto", help=_SHAPE)] = "auto",
    k: Annotated[int | None, Option("-k", min=1, metavar="N", help="Group the units.")] = None,
    topology: Annotated[
        Literal["rectangular", "hexagonal"], Option(help="Four neighbours, or six.")
    ] = "rectangular",
    toroidal: Annotated[bool, Option("--toroidal", help="Join opposite edges.")] = False,
    algorithm: Annotated[
        Literal["batch", "online"], Option(help="Learn from all rows at once, or one by one.")
    ] = "batch",
    output: Output = None,
    model: Model = None,
    report: Report = None,
    options: PreparationOptions = PreparationOptions(),
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Lay a table's rows out on a self-organizing map, and add each row's place on it.

    Example: kohort map example:wine --shape 12x8 -o wine.csv --report wine.html
    """
    sides = _shape(shape)
    with session(as_json=as_json, quiet=quiet) as run:
        import kohort
        from kohort.cli._explain import tell_groups
        from kohort.cli._prototypes import unit_columns
        from kohort.cli._table import naming, prepare

        data, labels = prepare(run, source, options, output, model, report), None
        extras = {}
        lattice: dict[str, Any] = {"topology": topology, "toroidal": toroidal}
        som = kohort.SelfOrganizingMap(
            sides, algorithm=algorithm, random_state=seed, device=device, **lattice
        )
        with run.working("Training the map"), naming(source):
            columns = unit_columns(som, som.fit_predict(data.X))
            if k is not None:
                if k > (busy := int((som.hits_ > 0).sum())):
                    raise ValueError(f"-k {k} is more than the {busy} units that win rows.")
                extras["unit_clusters_"] = som.group_units(kohort.KMeans(k, random_state=seed))
                labels = columns["cluster"] = extras["unit_clusters_"][som.labels_]
        data.write(output, columns)
        data.save(model, som, labels, **extras)
        lead = _tell_map(data, som)
        groups = [] if labels is None else tell_groups(data, labels)
        if report:
            _report(report, data, som, lead, labels, groups)
