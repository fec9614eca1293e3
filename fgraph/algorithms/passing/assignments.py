"""Read the best assignment, a bound and their gap from a loop of maxima."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fgraph.algorithms.passing.decoding import BestSoFar
from fgraph.algorithms.passing.loop import Loop
from fgraph.algorithms.result import Result
from fgraph.engine.run import Run
from fgraph.model.arrays import Floats

_MANY_ENTRIES = 2**17  # of messages, past which decoding every iteration would triple the time
_STALLED_FOR = 50  # iterations


def find_assignment(loop: Loop, bound: Callable[[Run], Floats] | None = None) -> Result:
    """Run the loop, and return the best assignment and the least `bound` seen."""
    run, best, least = loop.run, BestSoFar(loop.query), np.full(loop.query.cases, np.inf)
    improved_at = np.zeros_like(loop.iterations)
    loopy = not loop.topology.is_forest
    slack = 1e-9 * min(1, max((block.depth for block in loop.machine.blocks), default=0) or 1)
    for _ in loop.checkpoints((10 if run.layout.entries > _MANY_ENTRIES else 1) if loopy else None):
        best.decode(run)
        rough = loopy or not loop.exact.all()  # a closed gap proves the assignment alone
        if bound is not None and not loop.exact.all():
            latest = np.maximum(bound(run), best.log_score)
            improved_at = np.where(
                _exceeds(least, latest + slack, 1e-7), loop.iterations, improved_at
            )
            least = np.minimum(least, latest)
            loop.exact |= ~_exceeds(least, best.log_score + slack, 1e-12)
            loop.converged |= loop.exact
            if loop.method.tol is None:  # messages can wander for ever under a settled bound
                loop.converged |= loop.iterations - improved_at >= _STALLED_FOR
        totals = run.totals().min(axis=1, initial=0)
        bounds = np.where(loop.exact, best.log_score, least)
        result = loop.report(
            possible=totals > -np.inf,
            states=best.states,
            log_score=best.log_score,
            upper_bound=bounds if loop.exact.all() or (least < np.inf).any() else None,
            rough_beliefs=rough,
            messages=loop.kept(run.messages),
        )
    return result


def _exceeds(high: Floats, low: Floats, relative: float) -> np.ndarray:
    return high > low + relative * np.abs(np.where(low > -np.inf, low, 0))
