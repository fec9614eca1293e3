"""Follow the labels of a pandas Series or DataFrame, which numpy would drop without a word."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fgraph.errors import FgraphError


def is_labelled(values: Any) -> bool:
    """Say whether `values` is a Series or a DataFrame, without importing pandas."""
    return hasattr(values, "iloc")


def aligned(values: Any, names: Sequence[Sequence[str]]) -> Any:
    """Return labelled `values` with their last axes in the order of `names`, a list for each.

    An axis that is merely numbered from 0 stays as it is.
    """
    for axis, wanted in zip(reversed(range(values.ndim)), reversed(names), strict=False):
        labels = values.axes[axis]
        places = {str(label): place for place, label in enumerate(labels)}
        numbered = list(places) == list(map(str, range(len(labels))))
        if numbered and type(labels).__name__ == "RangeIndex":
            continue
        if places.keys() == set(wanted) and len(places) == len(labels):
            values = values.take([places[name] for name in wanted], axis=axis)
        elif not numbered:
            raise FgraphError(
                f"expected the labels {list(wanted)!r:.80}, got {list(places)!r:.80}; "
                "pass .to_numpy() to go by position"
            )
    return values
