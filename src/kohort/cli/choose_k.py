"""``kohort choose-k``."""

import math
from typing import Annotated

from typer import Option

from kohort.cli._methods import Method, clusterer
from kohort.cli._options import Device, Json, Model, PreparationOptions, Quiet, Report, Seed, Table
from kohort.cli._session import session

_HEADINGS = {
    "inertia": "cost",
    "calinski_harabasz": "CH",
    "davies_bouldin": "DB",
    "bic": "BIC",
    "partition_coefficient": "PC",
    "xie_beni": "XB",
}


def choose_k(
    source: Table,
    most: Annotated[int, Option("--max-k", min=2, help="The largest k to try.")] = 20,
    method: Method = "kmeans",
    model: Model = None,
    report: Report = None,
    options: PreparationOptions = PreparationOptions(),
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Say how many groups a table holds, or that it holds none.

    Example: kohort choose-k example:wine --max-k 10
    """
    with session(as_json=as_json, quiet=quiet) as run:
        import kohort
        from kohort.cli._table import naming, prepare

        if method == "isodata":
            raise ValueError("ISODATA finds its own k: use kohort cluster --method isodata.")
        data = prepare(run, source, options, None, model, report)
        with run.working("Choosing the number of groups"), naming(source):
            estimator, ks = clusterer(method, 1, seed, device), range(1, min(most, len(data.X)) + 1)
            choice = kohort.choose_k(data.X, estimator, ks, random_state=seed)
        scores = {
            name: {k: value for k, value in values.items() if math.isfinite(value)}
            for name, values in choice.scores.items()
        }
        run.result |= {"k": choice.k, "verdict": choice.verdict, "best": choice.best}
        run.result["scores"] = scores

        def cell(name: str, k: int) -> str:
            mark = "*" if choice.best.get("elbow" if name == "inertia" else name) == k else " "
            return f"{scores[name][k]:.4g}{mark}" if k in scores[name] else ""

        shown = [name for name in scores if name != "gap_error"]
        lines = ([k, *(cell(name, k) for name in shown)] for k in choice.ks)
        run.table(["k", *(_HEADINGS.get(name, name) for name in shown)], lines)
        run.say("A star marks the k that a criterion would choose on its own.")
        run.say(choice.verdict)
        if model:
            data.save(model, choice.model, choice.model.predict(data.X))
        if report:
            from kohort.report.groups import choice_section

            data.report(report, "How many groups in", choice.verdict, [choice_section(choice)])
