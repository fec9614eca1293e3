"""What `auto` runs when the exact answer is out of reach."""

from __future__ import annotations

import contextlib
import dataclasses
from functools import partial
from typing import Any

import numpy as np

from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.mini_buckets import MiniBuckets, is_closed
from fgraph.algorithms.query import Query
from fgraph.algorithms.result import Result, concatenate
from fgraph.algorithms.sum_product import SumProduct
from fgraph.algorithms.trw import TRW
from fgraph.elimination.budget import Budget
from fgraph.elimination.local_search import LocalSearch
from fgraph.elimination.network import table_entries
from fgraph.elimination.planner import Planner, Prospect
from fgraph.elimination.pruning import prune
from fgraph.errors import LimitError

_PASSING_OPTIONS = ("schedule", "damping", "max_iters", "tol", "warm_start")
_MOST_BITS = 100  # of exact cliques, past which mini-buckets' marginals gain little on messages'
_MOST_VARIABLES = 2**13  # for mini-buckets
_MOST_BOUNDED = 2**19  # states, over all cases, for which the bound is worth a run of TRW
_MOST_POLISHED = 2**24  # entries of tables, and of unaries
_TOLERANCE = 1e-4  # of messages: their fixed point is itself further than that from the truth
_POLISH_EFFORT = 3e8  # nanoseconds


def approximate(
    query: Query, prospect: Prospect | None, budget: Budget, options: dict[str, Any]
) -> Result:
    """Answer by mini-buckets for one case of moderate size, and otherwise by message passing."""
    asked = any(options[name] is not None for name in _PASSING_OPTIONS)
    if prospect and (asked or query.cases > 1 or len(prospect.network.counts) > _MOST_VARIABLES):
        prospect = None
    if query.task != "map":
        if prospect and prospect.order.bits <= _MOST_BITS:
            return MiniBuckets(**options).refine(query, prospect, budget)
        return _marginals(query, budget, options)
    if prospect:
        start = _assignments(query, budget.share(0.2), {**options, "callback": None})
        return (
            start if start.exact else MiniBuckets(**options).refine(query, prospect, budget, start)
        )
    find = partial(_pass_messages, TRW) if asked or options["callback"] else _assignments
    start = find(query, budget.share(0.8), options)
    if start.arrays["exact"].all():
        return start
    cases = [slice(case, case + 1) for case in range(query.cases)]
    seed = options["seed"]
    return concatenate([_polish(query.select(c), _select(start, c), seed, budget) for c in cases])


def _pass_messages(
    algorithm: type[Algorithm], query: Query, budget: Budget, options: dict[str, Any]
) -> Result:
    seconds = max(budget.deadline - query.started, 1e-9)
    return algorithm(**{**options, "time_limit": seconds}).solve(query)


def _marginals(query: Query, budget: Budget, options: dict[str, Any]) -> Result:
    """Return sum-product's beliefs, with the bound of a short run of TRW."""
    if options["tol"] is None and np.dtype(options["dtype"]) == np.float64:
        options = {**options, "tol": _TOLERANCE}
    result = _pass_messages(SumProduct, query, budget.share(0.9), options)
    if query.log_unaries.size > _MOST_BOUNDED or budget.seconds < 0 or result.arrays["exact"].all():
        return result
    bound = _pass_messages(TRW, query, budget, {"max_iters": 10, "dtype": options["dtype"]})
    bounds = bound.arrays["upper_bound"]
    figures = {"upper_bound": bounds, "log_z": np.minimum(result.arrays["log_z"], bounds)}
    return dataclasses.replace(result, arrays={**result.arrays, **figures})


def _assignments(query: Query, budget: Budget, options: dict[str, Any]) -> Result:
    """Run TRW-S for twice as long again, until that narrows no gap by a tenth."""
    best = _pass_messages(TRW, query, budget, {**options, "max_iters": 10})
    while not best.arrays["converged"].all() and budget.seconds > 0:
        old = best.arrays
        if (done := int(old["iterations"].max())) >= 1000:
            break
        latest = _pass_messages(
            TRW, query, budget, {**options, "max_iters": done, "warm_start": best}
        )
        new, better = latest.arrays, latest.arrays["log_score"] > old["log_score"]
        score = np.maximum(new["log_score"], old["log_score"])
        bound = np.maximum(np.minimum(new["upper_bound"], old["upper_bound"]), score)
        with np.errstate(invalid="ignore"):  # where no assignment is possible so far
            narrowed = bound - score < 0.9 * (old["upper_bound"] - old["log_score"])
        figures = {
            "states": np.where(better[:, None], new["states"], old["states"]),
            "log_score": score,
            "upper_bound": bound,
            "exact": is_closed(bound, score),
            "converged": new["converged"] | (~narrowed & (new["iterations"] == done)),
            "iterations": new["iterations"] + old["iterations"],
        }
        traces = {name: np.hstack([t, latest.traces[name]]) for name, t in best.traces.items()}
        best = dataclasses.replace(latest, arrays={**new, **figures}, traces=traces)
    return best


def _select(result: Result, cases: slice) -> Result:
    arrays = {name: array[cases] for name, array in result.arrays.items()}
    traces = {name: trace[cases] for name, trace in result.traces.items()}
    return dataclasses.replace(result, arrays=arrays, traces=traces)


def _polish(query: Query, start: Result, seed: int | None, budget: Budget) -> Result:
    """Improve the assignment of one case by a short local search, or a long one if it is void."""
    model, search = query.model, None
    if start.exact or budget.seconds < 0:
        return start
    if table_entries(model) + 8 * len(model.sizes) > _MOST_POLISHED:
        return start
    with contextlib.suppress(LimitError):
        network = Planner.of(model, maximise=True).network
        pruned = prune(network, network.pad(query.log_unaries[0] > -np.inf, True), budget)
        if pruned is None:
            return query.result(start.algorithm, possible=False, states=start.arrays["states"])
        logs = pruned.pad(query.log_unaries[0])
        search = LocalSearch(pruned, logs, np.random.default_rng(seed), budget)
        effort = _POLISH_EFFORT * (1000 * len(model.sizes) < _POLISH_EFFORT)
        search.offer(start.arrays["states"][0], effort, 1e9 * budget.seconds)
    if search is None:
        return start
    states = search.states[None, : len(model.sizes)]
    score = query.log_score(states)
    figures = {"possible": np.array([not search.impossible])}
    if score[0] > start.log_score:
        closed = is_closed(start.upper_bound, score)
        figures |= {"states": states, "log_score": score, "exact": closed}
        figures |= {"upper_bound": np.maximum(start.upper_bound, score)}
        figures |= {"converged": closed | start.converged}
    return dataclasses.replace(start, arrays={**start.arrays, **figures})
