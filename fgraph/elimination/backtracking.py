"""Find possible assignments by search, with propagation after each choice.

The next variable has the fewest states for the failures that it has been part of (dom/wdeg).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fgraph.elimination.budget import Budget
from fgraph.elimination.compiled import inner, kernel
from fgraph.elimination.network import Network
from fgraph.elimination.pruning import (
    TRAIL,
    WAITING,
    WORK,
    WORK_AT_ONCE,
    Propagation,
    propagate,
    shrink,
)
from fgraph.model.arrays import Bools, Floats, Ints

_PAUSED, _FOUND, _EXHAUSTED = range(3)
_DEPTH, _FIRST_OPEN, _FAILED = range(3)
_WINDOW = 2048  # variables among which the next is chosen
_FEW = 200  # assignments


class GaveUp(Exception):
    """The search ran out of work before it was complete."""


def states_in_use(network: Network, work: float, budget: Budget) -> Bools | None:
    """Return the states of all possible assignments, if those are few and `work` finds them."""
    used, blame = np.zeros(len(network.domains), bool), np.ones(len(network.counts))
    try:
        for found, states in enumerate(_assignments(network, used * 1.0, blame, work, budget)):
            if found == _FEW:
                return None
            used[network.starts[:-1] + states] = True
    except GaveUp:
        return None
    return used


def find_possible(
    network: Network, liking: Floats, work: float, random: np.random.Generator, budget: Budget
) -> Ints | None:
    """Return a possible assignment, trying states by `liking`, or None if there is none."""
    blame = 1 + random.random(len(network.counts)) / 8
    attempt = 2**20 + 64 * len(network.tables.variables)  # before starting again
    while True:
        try:
            return next(_assignments(network, liking, blame, attempt, budget), None)
        except GaveUp:
            work, attempt = work - attempt, attempt * 3 // 2
            if work <= 0 or budget.seconds < 0:
                raise
            liking = liking + random.gumbel(size=len(liking))


def _assignments(
    network: Network, liking: Floats, blame: Floats, work: float, budget: Budget
) -> Iterator[Ints]:
    network = network._replace(counts=network.counts.copy(), domains=network.domains.copy())
    scratch, place = Propagation.start(network), np.zeros(3, np.int64)
    choices = np.empty((len(network.counts), 3), np.int64)
    while (outcome := _search(network, scratch, liking, blame, choices, place)) != _EXHAUSTED:
        if outcome == _FOUND:
            yield network.domains[network.starts[:-1]]
        work -= scratch.heights[WORK]
        scratch.heights[WORK] = 0
        if work <= 0 or budget.seconds < 0:
            raise GaveUp


@inner
def _undo(network: Network, scratch: Propagation, height: int) -> None:
    for i in range(scratch.heights[WAITING]):
        scratch.stacked[scratch.stack[i]] = False
    for i in range(scratch.heights[TRAIL] - 1, height - 1, -1):
        network.counts[scratch.trail[i, 0]] = scratch.trail[i, 1]
    scratch.heights[WAITING], scratch.heights[TRAIL] = 0, height


@kernel
def _search(
    network: Network,
    scratch: Propagation,
    liking: Floats,
    blame: Floats,
    choices: Ints,
    place: Ints,
) -> int:
    """Carry on for a while. `choices` has (variable, the trail's height, the first open one)."""
    counts, starts, heights = network.counts, network.starts, scratch.heights
    while heights[WORK] < WORK_AT_ONCE:
        if place[_FAILED]:
            if place[_DEPTH] == 0:
                return _EXHAUSTED
            depth = place[_DEPTH] = place[_DEPTH] - 1
            v, place[_FIRST_OPEN], place[_FAILED] = choices[depth, 0], choices[depth, 2], 0
            _undo(network, scratch, choices[depth, 1])
            shrink(network, scratch, v, 0, counts[v] - 1, counts[v] - 1)
        elif heights[WAITING]:
            table = propagate(network, scratch)
            if table >= 0:
                place[_FAILED] = 1
                for axis in range(network.tables.bounds[table], network.tables.bounds[table + 1]):
                    blame[network.tables.variables[axis]] += 1
        else:
            while place[_FIRST_OPEN] < len(counts) and counts[place[_FIRST_OPEN]] == 1:
                place[_FIRST_OPEN] += 1
            v = first = place[_FIRST_OPEN]
            if first == len(counts):
                place[_FAILED] = 1  # to go on from here to the next
                return _FOUND
            last = min(first + (_WINDOW if len(counts) <= 8 * _WINDOW else 16), len(counts))
            for u in range(first, last):
                if counts[u] > 1 and counts[u] * blame[v] < counts[v] * blame[u]:
                    v = u
            heights[WORK] += 1 + (last - first) // 8
            states, pick = network.domains[starts[v] : starts[v] + counts[v]], 0
            for digit in range(counts[v]):
                if liking[starts[v] + states[digit]] > liking[starts[v] + states[pick]]:
                    pick = digit
            depth = place[_DEPTH]
            choices[depth, 0], choices[depth, 1], choices[depth, 2] = v, heights[TRAIL], first
            place[_DEPTH] += 1
            shrink(network, scratch, v, pick, 0, 1)
    return _PAUSED
