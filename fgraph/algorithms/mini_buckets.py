"""Anytime inference by weighted mini-buckets, whose cliques grow from round to round.

Each round tightens an upper bound. For marginals it then runs join-graph propagation on the same
cliques. For an assignment it decodes one, anneals another, and improves both by local search.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.junction_tree import solve_exactly
from fgraph.algorithms.passing.loop import show
from fgraph.algorithms.query import Query
from fgraph.algorithms.result import Result
from fgraph.elimination.budget import TIME_LIMIT, Budget, OutOfTime
from fgraph.elimination.local_search import LocalSearch
from fgraph.elimination.planner import Planner, Prospect
from fgraph.elimination.relaxation import Relaxation
from fgraph.elimination.routes import Route, make_route
from fgraph.model.arrays import is_integer

_FIRST_EFFORT = 2e7  # nanoseconds for each part of the first round of local search
_STALLED_FOR = 5  # rounds, each twice as long as the last
_PASSES = 24  # up or down, that a round of marginals should have time for


@dataclass(frozen=True, kw_only=True)
class MiniBuckets(Algorithm):
    """Approximate marginals or a good assignment, with an upper bound, by the time limit.

    It stops sooner once no marginal moves by `tol` (by default 1e-4) from one round to the next,
    or the best assignment stops improving. `max_iters` counts rounds. The time limit is 60 s by
    default.

    Parameters
    ----------
    max_entries : int, optional
        Of one clique. With no limit, the answer is exact where that is affordable.
    """

    name = "mini-buckets"

    max_entries: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_number("max_entries", lambda x: is_integer(x) and x > 0, "a positive integer")

    def solve(self, query: Query) -> Result:
        budget = Budget(query.deadline(self.time_limit or TIME_LIMIT), self.memory_limit)
        planner = Planner.of(query.model, maximise=query.task == "map")
        prospect = planner.tailor(query.log_unaries[0] > -np.inf, 1, budget)
        if prospect is not None:
            route = prospect.route
            small = 2 ** prospect.order.cliques.max(initial=0) <= (self.max_entries or np.inf) + 0.5
            if not (small and route and route.affordable(budget, 4)):
                return self.refine(query, prospect, budget)
        return solve_exactly(query, prospect, Budget(memory_limit=self.memory_limit))

    def refine(
        self, query: Query, prospect: Prospect, budget: Budget, start: Result | None = None
    ) -> Result:
        """Run rounds on one case. `start` has an assignment and a bound to improve on."""
        if query.task == "map":
            rounds = self._assignments(query, prospect, budget, start)
        else:
            rounds = self._marginals(query, prospect, budget)
        history: dict[str, list[float]] = {"upper_bound": [], "log_score": []}
        for done, values in enumerate(rounds, 1):
            for name in history.keys() & values.keys():
                history[name].append(values[name])
            traces = {name: np.array([trace]) for name, trace in history.items() if trace}
            result = query.result(self.name, iterations=done, history=traces, **values)
            if show(self, result) or done == self.max_iters or not result.possible:
                break
        return result

    def _route(self, prospect: Prospect, entries: float) -> Route | None:
        largest = min(entries, self.max_entries or np.inf)
        return make_route(prospect.network, prospect.order.variables, largest)

    def _marginals(
        self, query: Query, prospect: Prospect, budget: Budget
    ) -> Iterator[dict[str, Any]]:
        network, tol = prospect.network, 1e-4 if self.tol is None else self.tol
        logs, states = network.pad(query.log_unaries[0]), query.model.starts[-1]
        bound, best, bits = np.inf, None, 8
        route = self._route(prospect, 2**bits if budget.holds(2**11 * len(logs)) else 1)
        while route is not None:
            relaxation = Relaxation(network, route, logs, budget)
            try:
                if best is None:  # there must be an answer, however late
                    first = (
                        Relaxation(network, route, logs, Budget())
                        if budget.seconds < 1
                        else relaxation
                    )
                    bound, best = first.tighten(1), first.propagate(1, tol)
                passes = 1e9 * budget.seconds / route.effort
                bound = min(bound, relaxation.tighten(int(np.clip(passes / 12, 1, 10))))
                found = relaxation.propagate(60, tol / 10)
            except OutOfTime:
                found, route = best, None
            assert best is not None and found is not None
            settled = (
                bits > 8
                and found.converged
                and np.abs(found.marginals - best.marginals).max() <= tol
            )
            best = found if found.converged or not best.converged else best
            yield {
                "marginals": best.marginals[:states],
                "log_z": min(best.log_z, bound),
                "upper_bound": bound,
                "converged": best.converged,
            }
            if (
                settled
                or route is None
                or not route.split
                or 2**bits >= (self.max_entries or np.inf)
            ):
                return
            del relaxation
            route, bits = self._grown(prospect, bits, budget)

    def _grown(self, prospect: Prospect, bits: int, budget: Budget) -> tuple[Route | None, int]:
        """Return the next round's route, whose cliques are up to eight times as large."""
        for larger in range(bits + 3, bits, -1):
            route = self._route(prospect, 2**larger)
            if route and route.affordable(budget, _PASSES):
                return route, larger
        return None, bits

    def _assignments(
        self, query: Query, prospect: Prospect, budget: Budget, start: Result | None
    ) -> Iterator[dict[str, Any]]:
        network, count = prospect.network, len(query.model.sizes)
        logs, idle, due = network.pad(query.log_unaries[0]), 0, 0
        search = LocalSearch(network, logs, np.random.default_rng(self.seed), budget)
        bound = network.constant + np.maximum.reduceat(logs, network.starts[:-1]).sum()
        for turn in itertools.count():
            effort, before = _FIRST_EFFORT * 2**turn, search.log_score
            with contextlib.suppress(OutOfTime):
                if start is not None and turn == 0:
                    bound = min(bound, start.upper_bound)
                    search.offer(start.arrays["states"][0], effort)
                route = (
                    self._route(prospect, effort / 40 / len(network.counts))
                    if turn >= due
                    else None
                )
                if route and route.affordable(budget, 4):
                    found, states = _relax_maximum(Relaxation(network, route, logs, budget), effort)
                    due, bound = turn + (1 if found < bound else 3), min(bound, found)
                    search.offer(states, effort / 2)
                if not is_closed(bound, search.log_score):
                    search.explore(2 * effort)
            states = search.states[:count]
            score = float(query.log_score(states[None])[0])
            idle = idle + 1 if -np.inf < search.log_score <= before + 1e-9 else 0
            closed = is_closed(bound, score)
            yield {
                "states": states,
                "log_score": score,
                "upper_bound": score if closed else bound,
                "possible": not search.impossible,
                "exact": closed,
                "converged": closed or idle >= _STALLED_FOR,
                "log_beliefs": None if start is None else start.arrays.get("log_beliefs"),
            }
            if closed or idle >= _STALLED_FOR or budget.seconds < 0:
                return


def is_closed(bound: Any, score: Any) -> Any:
    """Say whether a bound proves a score the best, to within rounding."""
    return bound <= score + 1e-9 + 1e-12 * np.minimum(np.abs(score), 1e300)


def _relax_maximum(relaxation: Relaxation, effort: float) -> tuple[float, Any]:
    """Tighten a smoothed bound while cooling it, and return the true one with its assignment."""
    passes = int(np.clip(effort / 10 / relaxation.route.effort, 2, 12))
    for temperature in (1, 0.3, 0.1, 0.03):
        relaxation.tighten(passes, temperature)
    return relaxation.best()
