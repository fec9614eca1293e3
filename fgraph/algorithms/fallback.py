"""What `auto` runs when the exact answer is out of reach."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any

import numpy as np

from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.islands import with_exact_islands
from fgraph.algorithms.mini_buckets import MiniBuckets
from fgraph.algorithms.polishing import better_of, polish
from fgraph.algorithms.query import Query
from fgraph.algorithms.reach import has_maxima
from fgraph.algorithms.result import Result
from fgraph.algorithms.sum_product import SumProduct
from fgraph.algorithms.trw import TRW
from fgraph.elimination.budget import Budget
from fgraph.elimination.planner import Prospect
from fgraph.errors import LimitError

Options = dict[str, Any]

_PASSING_OPTIONS = ("schedule", "damping", "max_iters", "tol", "warm_start")
_MOST_BITS = 100  # of exact cliques, past which mini-buckets' marginals gain little on messages'
_MOST_VARIABLES = 2**13  # for mini-buckets
_MOST_BOUNDED = 2**19  # states, over all cases, for which the bound is worth a run of TRW
_TOLERANCE = 1e-4  # of messages: their fixed point is itself further than that from the truth


def approximate(
    query: Query, prospect: Prospect | None, budget: Budget, options: Options
) -> Result:
    """Answer by mini-buckets for one case of moderate size, and otherwise by message passing."""
    asked = any(options[name] is not None for name in _PASSING_OPTIONS)
    if prospect and (asked or query.cases > 1 or len(prospect.network.counts) > _MOST_VARIABLES):
        prospect = None
    if query.task != "map":
        if prospect and prospect.order.bits <= _MOST_BITS:
            return MiniBuckets(**options).refine(query, prospect, budget)
        return with_exact_islands(query, budget, lambda held: _marginals(held, budget, options))

    def polished(held: Query) -> Result:
        start = _assignments(held, budget.share(0.8), options, staged=not asked)
        return polish(held, start, options["seed"], budget)

    if prospect is None:
        result = with_exact_islands(query, budget, polished)
    else:
        result = _assignments(query, budget.share(0.2), {**options, "callback": None}, staged=True)
        if not result.exact:
            result = MiniBuckets(**options).refine(query, prospect, budget, result)
    arrays = dict(result.arrays)
    arrays["converged"] = arrays["converged"] & (arrays["log_score"] > -np.inf)
    return dataclasses.replace(result, arrays=arrays)


def _run(algorithm: type[Algorithm], query: Query, budget: Budget, options: Options) -> Result:
    seconds = max(budget.deadline - query.started, 1e-9)
    return algorithm(**{**options, "time_limit": seconds}).solve(query)


def _marginals(query: Query, budget: Budget, options: Options) -> Result:
    """Return sum-product's beliefs, with the bound of a short run of TRW."""
    if options["tol"] is None and np.dtype(options["dtype"]) == np.float64:
        options = {**options, "tol": _TOLERANCE}
    result = _run(SumProduct, query, budget.share(0.9), options)
    bounded = query.log_unaries.size <= _MOST_BOUNDED and budget.seconds > 0
    if not (bounded and has_maxima(query.model, budget)) or result.arrays["exact"].all():
        return result
    with contextlib.suppress(LimitError):  # TRW may need tables where sum-product does not
        bounds = _run(TRW, query, budget, {"max_iters": 10}).arrays.get("upper_bound")
        if bounds is not None:  # else the time ran out first
            figures = {"upper_bound": bounds, "log_z": np.minimum(result.arrays["log_z"], bounds)}
            return dataclasses.replace(result, arrays={**result.arrays, **figures})
    return result


def _assignments(query: Query, budget: Budget, options: Options, *, staged: bool) -> Result:
    """Return TRW-S's assignments, or sum-product's where those are impossible, as with codes."""
    if not has_maxima(query.model, budget):
        return _likeliest_states(query, budget)
    if staged and not options["callback"]:
        best = _in_stages(query, budget.share(0.7), options)
    else:
        best = _run(TRW, query, budget, options)
    if (best.arrays["log_score"][best.arrays["possible"]] == -np.inf).any() and budget.seconds > 0:
        best = better_of(best, _likeliest_states(query, budget))
    return best


def _in_stages(query: Query, budget: Budget, options: Options) -> Result:
    """Run TRW-S for as long again, until that narrows no gap by a tenth."""
    best = _run(TRW, query, budget, {**options, "max_iters": 10})
    while not best.arrays["converged"].all() and budget.seconds > 0:
        old, done = best, int(best.arrays["iterations"].max())
        latest = _run(TRW, query, budget, {**options, "max_iters": done, "warm_start": old})
        best = better_of(latest, old)
        finished = latest.arrays["iterations"] == done
        stalled = finished & ((_gaps(best) >= 0.9 * _gaps(old)) | (done > 500))
        best = dataclasses.replace(
            best,
            arrays={
                **best.arrays,
                "converged": best.arrays["converged"] | old.arrays["converged"] | stalled,
                "iterations": latest.arrays["iterations"] + old.arrays["iterations"],
            },
            traces={name: np.hstack([t, latest.traces[name]]) for name, t in old.traces.items()},
        )
    return best


def _gaps(result: Result) -> Any:
    return dataclasses.replace(result, batch=True).gap


def _likeliest_states(query: Query, budget: Budget) -> Result:
    summed = dataclasses.replace(query, task="marginals")
    found = _run(SumProduct, summed, budget, {"max_iters": 100, "tol": _TOLERANCE})
    states = dataclasses.replace(found, batch=True).state(np.arange(len(query.model.sizes)))
    figures: Options = {n: found.arrays[n] for n in ("possible", "converged", "iterations")}
    return query.result(found.algorithm, states=states.clip(0), **figures)
