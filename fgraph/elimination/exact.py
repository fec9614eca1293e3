"""Run an exact route on many cases, several at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fgraph import limits
from fgraph.elimination.budget import Budget, OutOfTime
from fgraph.elimination.kernels import WIDTH
from fgraph.elimination.passes import Passes
from fgraph.elimination.planner import Prospect
from fgraph.elimination.routes import Route
from fgraph.errors import LimitError
from fgraph.model.arrays import Floats, Ints
from fgraph.threads import available_threads, thread_map

_MOST_LANES = 64
_CACHE = 2**21  # bytes that the lanes should fit in
_WIDEST_LANED = 2**24  # bytes of one case
_SHARED_EFFORT = 2e6  # nanoseconds, from which it is worth waking other threads


class Answers(NamedTuple):
    """For each case: ln Z or the best score, the inputs' beliefs, and any best assignment."""

    totals: Floats
    beliefs: Floats | None  # marginals or log max-marginals. Only the latter may be left out.
    states: Ints | None


def require_route(prospect: Prospect, budget: Budget) -> Route:
    """Return the route, or refuse with the memory that it needs."""
    route = prospect.route
    if route is None:
        raise LimitError(
            f"exact inference needs about 2^{prospect.order.bits + 2:.0f} bytes of memory, "
            f"and the limit is {limits.format_bytes(budget.bytes)}"
        )
    limits.require_memory("exact inference", route.bytes, budget.memory_limit)
    return route


def eliminate(route: Route, log_unaries: Floats, maximise: bool, budget: Budget) -> Answers:
    """Answer each case of the model's unaries, (cases, all states)."""
    cases = len(log_unaries)
    totals, beliefs = np.empty(cases), np.empty((cases, route.inputs))
    states = np.empty((cases, len(route.order)), np.int64) if maximise else None
    lanes, threads = _spread(route, cases, budget)

    def run(thread: int) -> bool:
        passes, complete = Passes(route, lanes, budget), True
        for start in range(thread * lanes, cases, threads * lanes):
            some, count = slice(start, start + lanes), min(lanes, cases - start)
            passes.load(log_unaries[some])
            passes.up(maximise=maximise)
            totals[some] = passes.totals[:count]
            if states is not None:
                states[some] = passes.trace(count)
            try:
                beliefs[some] = passes.down().T[:count]
            except OutOfTime:
                if not maximise:
                    raise
                complete = False
        return complete

    complete = all(thread_map(run, range(threads))) if threads > 1 else run(0)
    return Answers(totals, beliefs if complete else None, states)


def _spread(route: Route, cases: int, budget: Budget) -> tuple[int, int]:
    """Return the cases to run side by side in vectors, and the threads to share them between."""
    if cases < 3 or route.bytes > _WIDEST_LANED or not budget.holds(WIDTH * route.bytes):
        return 1, 1
    room = min(_CACHE, budget.memory_limit or _CACHE)
    lanes = WIDTH * max(1, int(min(room / route.bytes, _MOST_LANES, cases + WIDTH - 1) // WIDTH))
    threads = min(available_threads(), -(-cases // lanes))
    # Ctrl-C waits for the threads, so they get no long work.
    worth = _SHARED_EFFORT < route.effort * cases < 1e9
    return lanes, threads if worth and budget.holds(threads * lanes * route.bytes) else 1
