"""What a report is made of. Every string is plain text: the page escapes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Facts:
    """Short values or lists, each with its label."""

    values: Mapping[str, object]


@dataclass(frozen=True)
class Grid:
    """A table. Floats are rounded for reading, and None is an empty cell."""

    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    shades: Sequence[Sequence[float]] = ()
    """For each cell after a row's first, a tint from -1 (blue) to 1 (red)."""
    folded: bool = False
    """Whether only the caption shows until it is clicked."""
    wraps: bool = True


@dataclass(frozen=True)
class Picture:
    """A Matplotlib figure: ``draw(ax)`` runs when the page is written.

    Pictures up to 6 inches wide sit side by side where there is room.
    """

    draw: Callable[[Any], object]
    caption: str
    size: tuple[float, float] = (5.0, 3.8)
    whole_figure: bool = False
    """Whether `draw` gets the empty figure rather than one pair of axes."""


@dataclass(frozen=True)
class Card:
    """A titled box, such as one for each group."""

    title: str
    parts: Sequence["Part"]
    colour: str = "#888888"


Part: TypeAlias = Text | Facts | Grid | Picture | Card


@dataclass(frozen=True)
class Section:
    """A heading and what follows it."""

    title: str
    parts: Sequence[Part]
