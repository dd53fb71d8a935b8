"""Groups of options, so that a dozen shared ones are a single parameter of a command."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter as its fields, and gather them again for the call."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]
    flat = [field for name in own for field in fields.get(name, {name: own[name]}).values()]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        for name in groups:
            given[name] = own[name].annotation(**{key: given.pop(key) for key in fields[name]})
        command(**given)

    call.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call
