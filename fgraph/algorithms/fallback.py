"""What `auto` runs when the exact answer is out of reach."""

from __future__ import annotations

import contextlib
import dataclasses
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
        quiet = {**options, "callback": None, "max_iters": 200}
        start = _pass_messages(TRW, query, budget.share(0.2), quiet)
        return (
            start if start.exact else MiniBuckets(**options).refine(query, prospect, budget, start)
        )
    start = _pass_messages(TRW, query, budget.share(0.8), options)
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
    result = _pass_messages(SumProduct, query, budget.share(0.9), options)
    if query.log_unaries.size > _MOST_BOUNDED or budget.seconds < 0 or result.arrays["exact"].all():
        return result
    bound = _pass_messages(TRW, query, budget, {"max_iters": 10, "dtype": options["dtype"]})
    bounds = bound.arrays["upper_bound"]
    figures = {"upper_bound": bounds, "log_z": np.minimum(result.arrays["log_z"], bounds)}
    return dataclasses.replace(result, arrays={**result.arrays, **figures})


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
        closed = np.array([is_closed(start.upper_bound, score[0])])
        figures |= {"states": states, "log_score": score, "exact": closed}
        figures |= {"upper_bound": np.maximum(start.upper_bound, score)}
        figures |= {"converged": closed | start.converged}
    return dataclasses.replace(start, arrays={**start.arrays, **figures})
