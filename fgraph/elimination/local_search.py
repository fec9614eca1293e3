"""Improve assignments: by annealing, by solving large blocks exactly, and by fusing two."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fgraph.elimination.backtracking import GaveUp, find_possible
from fgraph.elimination.blocks import Block
from fgraph.elimination.budget import Budget
from fgraph.elimination.network import Network
from fgraph.elimination.sweeps import Sweeper
from fgraph.model.arrays import Floats, Ints

_PATIENCE = 12  # blocks that bring nothing


class LocalSearch:
    """The best assignment so far, of all a network's variables. Efforts are in about nanoseconds.

    Attributes
    ----------
    states : ndarray
    log_score : float
    impossible : bool
        Whether search has proved that no assignment is possible.
    """

    def __init__(
        self, network: Network, log_unaries: Floats, random: np.random.Generator, budget: Budget
    ) -> None:
        self.network, self.log_unaries = network, log_unaries
        self.random, self.budget = random, budget
        self.states, self.impossible = network.domains[network.starts[:-1]], False
        self.log_score = self._score(self.states)

    def offer(self, states: Ints, effort: float, search: float = 0) -> None:
        """Make an assignment possible, improve it, and fuse it with the best.

        It may be of just the model's variables, and may have states that were pruned. Making it
        possible may take the effort of `search`, where that is more.
        """
        network = self.network
        places = network.starts[: len(states)] + states
        whole = len(states) == len(network.counts) and network.kept[places].all()
        if not whole or self._score(states) == -np.inf:
            liking = np.zeros(len(network.domains))
            liking[places] = 4
            try:
                work = max(effort, search) / 4 + 64 * len(network.tables.variables)
                found = find_possible(network, liking, work, self.random, self.budget)
            except GaveUp:
                return
            if found is None:
                self.impossible = True
                return
            states = found
        states = states.copy()
        self._keep(states)
        self._sweeper.run(states, np.full(3, 1e12), self.random, self.budget)
        self._keep(states)
        states = self._climb(states, effort)
        if effort and not np.array_equal(states, self.states):
            both = np.zeros(len(network.domains), bool)
            both[network.starts[:-1] + states] = both[network.starts[:-1] + self.states] = True
            self._climb(self.states, effort / 4, network.keeping(both))

    def anneal(self, effort: float) -> Ints:
        """Return the end of a slow cooling, in which a zero is only a heavy penalty."""
        sweeper, scale = self._softened
        states = self.states.copy()
        hottest = 2 ** self.random.uniform(-2, 1)
        coldness = np.geomspace(hottest, 30, 2 + int(effort / sweeper.effort)) / scale
        sweeper.run(states, coldness, self.random, self.budget)
        return states

    def intensify(self, effort: float) -> None:
        """Solve blocks round the best assignment."""
        if self.log_score > -np.inf:
            self._climb(self.states, effort, patience=10 * _PATIENCE)

    @cached_property
    def _sweeper(self) -> Sweeper:
        return Sweeper(self.network, self.log_unaries)

    @cached_property
    def _softened(self) -> tuple[Sweeper, float]:
        values, logs = self.network.values, self.log_unaries
        spread = np.concatenate([-values, np.abs(logs)])
        spread = spread[(spread > 0) & (spread < np.inf)]
        scale = float(np.median(spread)) if len(spread) else 1.0
        softened = np.where(values > -np.inf, values, -2 * spread.max(initial=1))
        return Sweeper(self.network._replace(values=softened), logs), scale

    def _climb(
        self, states: Ints, effort: float, within: Network | None = None, patience: int = _PATIENCE
    ) -> Ints:
        network, score, idle = within or self.network, self._score(states), 0
        room = min(effort / 20, self.budget.bytes / 8) / len(network.counts)
        most_bits = np.log2(max(room, 2**6))
        while effort > 0 and idle < patience and self.budget.seconds > 0:
            bits = self.random.uniform(min(8, most_bits), most_bits)
            block = Block(network, self.log_unaries, bits, True, self.random, self.budget)
            states, effort = block.move(states), effort - block.effort
            before, score = score, self._keep(states)
            idle = 0 if score > before + 1e-9 else idle + 1
            if not len(block.held):
                break
        return states

    def _keep(self, states: Ints) -> float:
        if (score := self._score(states)) >= self.log_score:
            self.states, self.log_score = states.copy(), score
        return score

    def _score(self, states: Ints) -> float:
        network = self.network
        unaries = self.log_unaries[network.starts[:-1] + states]
        return float(
            network.constant + unaries.sum() + network.values[network.places(states)].sum()
        )
