"""Run a plan up and down, in calls short enough to interrupt, and on threads where that pays."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from fgraph.elimination.budget import Budget
from fgraph.elimination.kernels import Desk, contract, trace_back
from fgraph.elimination.routes import Route
from fgraph.model.arrays import Floats, Ints
from fgraph.threads import available_threads, thread_map

_EFFORT_AT_ONCE = 2**26
_SHARED_EFFORT = 2**20  # of a step, from which it is worth waking other threads
_LOWEST = np.finfo(float).min


class Passes:
    """The memory for running a route on `lanes` cases at once: one, or whole vectors of them.

    Attributes
    ----------
    inputs : ndarray, (inputs, lanes)
        The unaries and probes, in logs.
    totals : ndarray, (lanes,)
        After `up`, ln Z or the best score. For mini-buckets it is an upper bound.
    """

    def __init__(self, route: Route, lanes: int, maximise: bool, budget: Budget) -> None:
        self.route, self.lanes, self.maximise, self.budget = route, lanes, maximise, budget
        self.work = np.empty((route.inputs + int(route.messages)) * lanes)
        self.inputs = self.work[: route.inputs * lanes].reshape(-1, lanes)
        self.totals = np.empty(lanes)
        self._nothing, self._add = (-np.inf, np.maximum) if maximise else (0.0, np.add)
        self._desks = [self._desk(route.received)]
        self._short = route.effort * lanes < _SHARED_EFFORT

    def load(self, log_unaries: Floats) -> None:
        """Start on the model's unaries for some cases, (at most `lanes`, all states)."""
        starts = self.route.plan.starts
        self.inputs[:] = 0
        self.inputs[: log_unaries.shape[1], : len(log_unaries)] = log_unaries.T
        unaries = self.inputs[: starts[-1]]
        peaks = np.maximum.reduceat(unaries, starts[:-1])
        unaries -= np.maximum(peaks, _LOWEST).repeat(starts[1:] - starts[:-1], axis=0)
        self.totals[:] = peaks.sum(axis=0) + self.route.constant

    def up(self, first: int = 0, last: int | None = None) -> None:
        """Compute the messages of these steps, by default all."""
        for low, high, parts in self._stretches(first, last):
            threads = available_threads() if parts > 1 else 1
            self._desks += [self._desk(0) for _ in range(threads - len(self._desks))]
            self._run(low, high, parts, threads, down=False)

    def down(self, first: int = 0, last: int | None = None) -> Floats:
        """Return the inputs' marginals, or log max-marginals. The messages are used up."""
        inputs, steps = self.route.inputs * self.lanes, self.route.plan.steps
        beliefs = self._desks[0].beliefs
        beliefs[:inputs] = self._nothing
        for low, high, parts in reversed(list(self._stretches(first, last))):
            # Two threads, with beliefs of their own: more would change the rounding.
            received = steps[low]["received"] if parts > 1 else np.inf
            shared = parts > 1 and 4 * received <= min(
                steps[low]["size"] * steps[low]["rows"], self.route.received + 2**22
            )
            if shared:
                self._desks[1:] = [self._desk(received)]
            self._run(low, high, parts, 1 + shared, down=True)
        return beliefs[:inputs].reshape(-1, self.lanes)

    def trace(self, count: int, random: np.random.Generator | None = None) -> Ints:
        """Return `count` assignments after `up`: the best for each lane, or `random` draws."""
        plan = self.route.plan
        states = np.zeros((count, len(plan.counts)), np.int64)
        scores = np.empty(self.route.tile)
        effort = 20 * int(plan.steps["rows"] @ plan.steps["operands"]) + 1
        step = count if random is None else max(1, _EFFORT_AT_ONCE // effort)
        for start in range(0, count, step):
            if start:
                self.budget.check()
            some = states[start : start + step]
            shape = len(some), len(plan.steps)
            chances = np.empty((0, 0)) if random is None else random.random(shape)
            trace_back(plan, self.work, self.lanes, chances, scores, some)
        return states

    def _desk(self, received: float) -> Desk:
        route, length = self.route, (self.route.inputs + int(received)) * self.lanes
        return Desk(
            np.full(length, -np.inf) if self.maximise else np.zeros(length),
            np.empty(route.tile * self.lanes),
            np.empty(route.pattern, np.int64),
            np.zeros((3, len(route.order)), np.int64),
        )

    def _stretches(self, first: int, last: int | None) -> Iterator[tuple[int, int, int]]:
        """Yield stretches of small steps, and single large ones with their counts of parts."""
        efforts = self.route.efforts[first:last]
        if self._short:
            yield first, first + len(efforts), 1
            return
        large = (efforts >= _SHARED_EFFORT) & (self.lanes == 1)
        batches = np.cumsum(efforts) * self.lanes // _EFFORT_AT_ONCE
        cuts = 1 + np.flatnonzero(large[1:] | large[:-1] | (batches[1:] != batches[:-1]))
        for low, high in itertools.pairwise([0, *cuts.tolist(), len(efforts)]):
            parts = 2 * (1 + int(efforts[low] // _EFFORT_AT_ONCE)) if large[low] else 1
            yield first + low, first + high, parts

    def _run(self, low: int, high: int, parts: int, threads: int, *, down: bool) -> None:
        if parts == 1:
            self._contract(low, high, 1, down, 0, 0)
            return
        rounds = -(-parts // threads)
        for turn in range(rounds):
            call = partial(self._contract, low, high, rounds * threads, down)
            thread_map(lambda desk: call(desk * rounds + turn, desk), range(threads))  # noqa: B023
        if down and threads > 1:
            theirs = self._desks[1].beliefs
            ours = self._desks[0].beliefs[: len(theirs)]
            self._add(ours, theirs, out=ours)
        self._contract(low, high, parts, down, parts, 0)

    def _contract(self, low: int, high: int, parts: int, down: bool, part: int, desk: int) -> None:
        if not self._short:
            self.budget.check()
        contract(
            self.route.plan,
            self.work,
            self.totals,
            self._desks[desk],
            self.route.inputs,
            (low, high, part, parts),
            self.maximise,
            down,
        )
