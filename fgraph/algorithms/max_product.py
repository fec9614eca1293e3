"""Max-product belief propagation: sum-product with a maximum for the sum (Viterbi on a chain).

Exact on a forest, ties included. With loops it returns the best assignment that it decoded.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.passing.decoding import BestSoFar
from fgraph.algorithms.passing.loop import Loop
from fgraph.algorithms.query import Query
from fgraph.algorithms.result import Result
from fgraph.engine.run import Run
from fgraph.model.arrays import Floats

_MANY_ENTRIES = 2**17  # of messages, past which decoding every iteration would triple the time
_STALLED_FOR = 50  # iterations


@dataclass(frozen=True, kw_only=True)
class MaxProduct(Algorithm):
    """Max-marginals, and one consistent assignment.

    By default one pass on a forest, and otherwise the parallel schedule with damping 0.5.
    An assignment is decoded after every iteration, or every tenth on a large model.
    """

    name = "max-product"
    tasks = ("map",)
    batched = True

    def solve(self, query: Query) -> Result:
        return find_assignment(Loop(self, query))


def find_assignment(loop: Loop, bound: Callable[[Run], Floats] | None = None) -> Result:
    """Run the loop, and return the best assignment and the least `bound` seen."""
    run, best, least = loop.run, BestSoFar(loop.query), np.full(loop.query.cases, np.inf)
    improved_at = np.zeros_like(loop.iterations)
    loopy = not loop.topology.is_forest
    for _ in loop.checkpoints((10 if run.layout.entries > _MANY_ENTRIES else 1) if loopy else None):
        best.decode(run)
        if bound is not None and not loop.exact.all():
            latest = np.maximum(bound(run), best.log_score)
            improved_at = np.where(_exceeds(least, latest, 1e-7), loop.iterations, improved_at)
            least = np.minimum(least, latest)
            loop.exact |= ~_exceeds(least, best.log_score, 1e-12)
            loop.converged |= loop.exact
            if loop.method.tol is None:  # messages can wander for ever under a settled bound
                loop.converged |= loop.iterations - improved_at >= _STALLED_FOR
        totals = run.totals().min(axis=1, initial=0)
        result = loop.report(
            possible=totals > -np.inf,
            states=best.states,
            log_score=best.log_score,
            upper_bound=np.where(loop.exact, best.log_score, least)
            if bound or loop.exact.all()
            else None,
            messages=loop.kept(run.messages),
        )
    return result


def _exceeds(high: Floats, low: Floats, relative: float) -> np.ndarray:
    return high > low + 1e-9 + relative * np.abs(np.where(low > -np.inf, low, 0))
