"""The decisions about one column, and how they turn its values into coordinates."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from kohort._types import Array, Floats
from kohort.preparation.kinds import Kind

Use = Literal["distance", "description", "none"]

STRONG_SKEW = 2.0
_GREATEST = 1e140
_GAP_CODES = (-99.0, -999.0, -9999.0, -99999.0, 999.0, 9999.0, 99999.0, 999999.0)


@dataclass
class Column:
    """What a `Preparation` decided about one column."""

    name: str
    kind: Kind
    use: Use = "none"
    """Whether it enters the distance, only describes the groups, or is left out."""
    reason: str = ""
    decimal: str = "."
    gaps: int = 0
    gap_code: float | None = None
    """A number such as -999 that stands for a gap."""
    fill: float = 0.0
    log_unit: float | None = None
    """If set, x becomes ``sign(x) * log(1 + |x| / log_unit)``."""
    center: float = 0.0
    scale: float = 1.0
    quantiles: list[float] = field(default_factory=list)
    """The least, the quartiles and the greatest, in the column's own units."""
    levels: list[str] = field(default_factory=list)
    """A category's values, commonest first."""

    @property
    def is_numeric(self) -> bool:
        """Whether its values are numbers rather than levels."""
        return not self.levels

    @property
    def features(self) -> list[str]:
        """The names of its coordinates."""
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def unskewed(self, x: Floats) -> Floats:
        """Numbers after the logarithm, if the column takes one."""
        return x if self.log_unit is None else np.sign(x) * np.log1p(np.abs(x) / self.log_unit)

    def filled(self, values: pl.Series) -> Array:
        """Numbers without gaps, or each row's level: -1 for a gap or a value not seen before."""
        if self.is_numeric:
            return values.fill_null(self.fill).to_numpy()
        return values.replace_strict(self.levels, range(len(self.levels)), default=-1).to_numpy()

    def place(self, filled: Array, out: Floats) -> None:
        """Write the coordinates of `filled` values into `out`, which has a line for each."""
        if self.is_numeric:
            np.subtract(self.unskewed(filled), self.center, out=out[0])
            out /= self.scale
        else:
            out[:] = np.arange(len(self.levels))[:, None] == filled

    def measure(self, values: pl.Series, *, log: bool | None, fill: str, scale: str) -> None:
        """Fit the filling, the logarithm (None: if the values are skewed) and the scaling."""
        x = np.sort(values.drop_nulls().to_numpy())
        if max(-x[0], x[-1]) > _GREATEST:
            raise ValueError(
                f"Column {self.name!r} holds {max(x[0], x[-1], key=abs):.3g}, beyond the range "
                f"that can be squared ({_GREATEST}). Rescale it, or clear that cell."
            )
        self.quantiles = _sorted_quantiles(x, [0, 0.25, 0.5, 0.75, 1])
        mean, deviation, skew = _moments(x)
        self.fill = mean if fill == "mean" else self.quantiles[2]
        if (x[0] or x[-1]) and (log or (log is None and x[0] >= 0 and skew > STRONG_SKEW)):
            # Below its unit the function is nearly straight, so tiny amounts are no outliers.
            self.log_unit = float(np.quantile(np.abs(x[x != 0]), 0.05))
            mean, deviation, _ = _moments(x := self.unskewed(x))
        if scale == "standard":
            self.center, self.scale = mean, deviation
        elif scale == "robust":
            low, self.center, high = _sorted_quantiles(x, [0.25, 0.5, 0.75])
            self.scale = high - low or deviation

    def steps(self) -> str:
        """What is done to the column, or why nothing is, in a few words."""
        done = [self.reason] if self.reason else []
        if self.use == "distance" and self.gaps:
            fate = f"filled with {self.fill:.6g}" if self.is_numeric else "left as no level"
            done.append(f"{self.gaps:,} gap{'s' * (self.gaps > 1)} {fate}")
        if self.log_unit is not None:
            done.append("logarithm")
        return "; ".join(done)


def _sorted_quantiles(x: Floats, shares: list[float]) -> list[float]:
    at = np.multiply(shares, len(x) - 1)
    low, high = x[np.floor(at).astype(int)], x[np.ceil(at).astype(int)]
    return (low + (high - low) * (at % 1)).tolist()


def _moments(x: Floats) -> tuple[float, float, float]:
    """The mean, standard deviation (1 if none) and skewness of sorted numbers of any size."""
    mean, span = float(x.mean()), float(x[-1] - x[0])
    if not span:
        return mean, 1.0, 0.0
    z = x - mean
    z /= span  # or powers of tiny numbers would vanish
    variance, third = np.einsum("i,i", z, z) / len(z), np.einsum("i,i,i", z, z, z) / len(z)
    return mean, float(variance**0.5 * span), float(third / variance**1.5)


def gap_code(values: pl.Series) -> float | None:
    """A number such as -999, if the column holds it far outside all its other values."""
    extremes = values.min(), values.max()
    for code in (code for code in _GAP_CODES if code in extremes):
        rest = values.filter(values != code).to_numpy()
        if len(rest) >= 10 and np.ptp(rest):
            is_lone_negative = code < 0 <= rest.min()
            if is_lone_negative or np.abs(rest - code).min() > 3 * np.ptp(rest):
                return code
    return None
