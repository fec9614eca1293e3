"""Check the options that users pass."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from fgraph import FgraphError


def require_integer(name: str, value: Any) -> int:
    """Return `value`, if it is a positive integer."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise FgraphError(f"{name} must be a positive integer, got {value!r}")
    return int(value)


def require_number(
    name: str, value: Any, low: float, high: float = math.inf, *, exclusive: bool = False
) -> float:
    """Return `value`, if it is a finite number from `low` (or above, if `exclusive`) to `high`."""
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if (
        not number
        or not math.isfinite(value)
        or not low <= value <= high
        or (exclusive and value == low)
    ):
        limits = f"{'above' if exclusive else 'at least'} {low:g}"
        limits += f" and at most {high:g}" if high < math.inf else ""
        raise FgraphError(f"{name} must be a number {limits}, got {value!r}")
    return float(value)


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a `value` that is not one of the `choices`."""
    if not isinstance(value, str | numbers.Integral) or value not in choices:
        raise FgraphError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
