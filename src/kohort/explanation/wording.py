"""Numbers as people read them."""

import math
from numbers import Integral, Real


def readable(value: object) -> str:
    """A cell as text: floats to four digits, thousands grouped, and nothing for a gap."""
    if isinstance(value, Integral):
        return f"{int(value):,}" if abs(int(value)) >= 10_000 else str(value)
    if not isinstance(value, Real):
        return "" if value is None else str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    return readable(round(number)) if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def percent(share: float) -> str:
    """A share in whole percent, which is 0% or 100% only if it is exactly so."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
