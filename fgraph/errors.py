"""The errors and warnings that fgraph gives."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterable


class FgraphError(ValueError):
    """Any error that a user can cause."""


class ImpossibleEvidenceError(FgraphError):
    """No assignment that agrees with the evidence has a positive weight."""


class LimitError(FgraphError):
    """The work would pass a stated limit, or the memory or time allowed."""


class ApproximationWarning(UserWarning):
    """An answer is rougher than its result's flags might suggest."""


class ConvergenceWarning(ApproximationWarning):
    """An iterative method stopped before its messages settled, or without a possible assignment."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> FgraphError:
    """Return the error for a name that is not among `known`, suggesting the nearest."""
    names = list(itertools.islice(known, 20_000))  # the search is slow, and only a courtesy
    by_folded = {known_name.casefold(): known_name for known_name in names}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    if 0 < len(names) <= 12:
        hint = f" (expected one of {', '.join(map(repr, names))}){hint}"
    return FgraphError(f"unknown {what} {name!r}{hint}")
