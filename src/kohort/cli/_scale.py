"""The options for tables beyond memory, and the choice between holding one and streaming it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kohort.cli._session import Session

if TYPE_CHECKING:
    from distributed import Client

_PANEL = "Large tables"
_MEMORY = (
    "Stream a table that would need more than this, such as 2GB. Default: half of what is free."
)
_SCHEDULER = "Compute on the Dask cluster at this address, or on a new local one."
_ALWAYS_HELD = 1 << 26


def _bytes(size: str) -> float:
    found = re.fullmatch(r"(?i)\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", size)
    if not found or not float(found[1]):
        raise ValueError(f"--memory takes a size above 0, such as 500MB or 2GiB; got {size!r}.")
    return float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(
        (found[2] or " ").lower()
    )


@dataclass(frozen=True)
class ScaleOptions:
    """How much memory a command may take, and where it computes."""

    memory: Annotated[str | None, Option(metavar="SIZE", help=_MEMORY, rich_help_panel=_PANEL)] = (
        None
    )
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS|local", help=_SCHEDULER, rich_help_panel=_PANEL)
    ] = None

    def streams(self, source: str) -> bool:
        """Whether to read a table in batches. Pipes and workbooks can only be read whole."""
        from kohort._memory import available_bytes
        from kohort.io.tables.batches import bytes_to_hold

        limit = None if self.memory is None else _bytes(self.memory)
        if (needed := bytes_to_hold(source)) is None:
            return False
        if limit is None:
            return needed > _ALWAYS_HELD and needed > available_bytes() / 2
        return needed > limit

    @contextmanager
    def client(self, run: Session) -> Iterator["Client | None"]:
        """The connection that ``--scheduler`` asks for, if any."""
        if self.scheduler is None:
            yield None
            return
        try:
            from kohort._rows.clusters import connect
        except ImportError:
            raise ValueError("--scheduler needs Dask: pip install 'kohort[dask]'.") from None
        with ExitStack() as stack:
            with run.working("Connecting"):
                client = stack.enter_context(connect(self.scheduler))
            count = len(client.nthreads())
            run.note(f"Computing on {count} Dask worker{'s' * (count != 1)}.")
            yield client


def fit_all(estimator: Any, X: Any, client: "Client | None") -> None:
    """Fit here or on the cluster. Either way, any ``labels_`` end up here."""
    if client is None:
        estimator.fit(X)
        return
    from kohort._rows.clusters import with_rows_sent

    with_rows_sent(client, X, estimator.fit)
    if hasattr(getattr(estimator, "labels_", None), "compute"):
        estimator.labels_ = estimator.predict(X)
