"""``kohort cluster``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from kohort.cli._methods import Method, clusterer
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
from kohort.cli._scale import ScaleOptions, fit_all
from kohort.cli._session import refuse_overwriting, session

if TYPE_CHECKING:
    from kohort._types import Floats, Integers
    from kohort.cli._table import Prepared
    from kohort.explanation.groups import Group
    from kohort.selection import ChoiceOfK

Count = Annotated[str, Option("-k", metavar="N|auto", help="The number of groups.")]
# Few rows have many nearly equal minima, and restarts take less time than starting the command.
_CHEAP_PAIRS, _RESTARTS = 20_000, 20


def _count(text: str) -> int | None:
    if text != "auto" and not (text.isdecimal() and int(text) > 0):
        raise BadParameter(f"{text!r} is neither auto nor a whole number above 0.", param_hint="-k")
    return None if text == "auto" else int(text)


def _fit(
    data: "Prepared", X: "Floats", client: Any, method: str, k: int | None, seed: int, device: str
) -> tuple[Any, "Integers", "ChoiceOfK | None"]:
    """The fitted estimator, its labels, and how k was chosen if it had to be.

    `X` has all the rows, and `data` may be a sample of them.
    """
    import kohort

    choice = None
    if k is not None and k > len(X):
        raise ValueError(f"-k {k} asks for more groups than there are rows ({len(X)}).")
    if k is None:
        # ISODATA settles its own number of groups, from a start that k-means suggests.
        swept = clusterer("kmeans" if method == "isodata" else method, 1, seed, device)
        with data.run.working("Choosing the number of groups"):
            choice = kohort.choose_k(data.X, swept, k=range(1, 21), random_state=seed)
    if choice and (method != "isodata" or choice.k == 1):
        fitted = choice.model
    else:
        fitted = clusterer(method, k or choice.k, seed, device)  # type: ignore[union-attr]
    if restarts := method == "kmeans" and len(X) * fitted.n_clusters <= _CHEAP_PAIRS:
        fitted.set_params(n_init=_RESTARTS)
    if restarts or X is not data.X or client or not hasattr(fitted, "n_features_in_"):
        with data.run.working("Clustering"):
            fit_all(fitted, X, client)
    return fitted, fitted.labels_ if hasattr(fitted, "labels_") else fitted.predict(X), choice


def _report(
    path: Path,
    data: "Prepared",
    fitted: Any,
    labels: "Integers",
    groups: list["Group"],
    choice: "ChoiceOfK | None",
    seed: int,
) -> None:
    from kohort.cli._explain import group_sections
    from kohort.explanation.resampling import stability
    from kohort.report.groups import choice_section

    with data.run.working("Resampling"):
        overlaps = stability(fitted, data.X, labels, random_state=seed) if len(groups) > 1 else {}
        sections = group_sections(data, labels, groups, overlaps)
    result = data.run.result
    for entry in result["groups"]:
        entry["stability"] = overlaps.get(entry["cluster"])
    if choice:
        sections.insert(len(sections) - 1, choice_section(choice))
    answer = choice.verdict if choice else f"{result['k']} group{'s' * (result['k'] > 1)}."
    compared = f"{result['rows']:,} rows were compared on {len(result['columns']):,} of the columns"
    data.report(path, "Groups in", f"{answer} {compared}, by {result['method']}.", sections)


def cluster(
    source: Table,
    k: Count = "auto",
    method: Method = "kmeans",
    output: Output = None,
    model: Model = None,
    report: Report = None,
    options: PreparationOptions = PreparationOptions(),
    large: ScaleOptions = ScaleOptions(),
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find the groups in a table, say what sets each apart, and add a `cluster` column.

    Example: kohort cluster example:wine -o wine.csv --report wine.html
    """
    count = _count(k)
    with session(as_json=as_json, quiet=quiet) as run:
        from kohort.cli._batches import Streamed
        from kohort.cli._explain import label_columns, tell_groups
        from kohort.cli._large_cluster import LargeTable
        from kohort.cli._table import naming, prepare

        whole = None
        with large.client(run) as client:
            if large.streams(source):
                refuse_overwriting([source], output, model, report)
                whole = LargeTable(Streamed(run, source, options, output), options)
            data = whole.data if whole else prepare(run, source, options, output, model, report)
            with naming(source):
                X = whole.X if whole else data.X
                fitted, labels, choice = _fit(data, X, client, method, count, seed, device)
        run.result["method"] = method
        if choice:
            run.result["verdict"] = choice.verdict
            run.say(choice.verdict + " To split the rows anyway, give -k." * (choice.k == 1))
        if whole:
            whole.write(output, fitted, labels)
            data, labels = whole.explained(fitted, labels)
        elif output:
            data.write(output, label_columns(fitted, data.X, labels))
        data.save(model, fitted, labels)
        groups = tell_groups(data, labels)
        if report:
            _report(report, data, fitted, labels, groups, choice, seed)
