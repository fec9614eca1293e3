"""Hold a few variables still, and solve or redraw all the others exactly."""

from __future__ import annotations

import numpy as np

from fgraph.elimination.budget import Budget
from fgraph.elimination.greedy import greedy_order
from fgraph.elimination.network import Network
from fgraph.elimination.passes import Passes
from fgraph.elimination.routes import make_route
from fgraph.model.arrays import Floats, Ints


class Block:
    """A random set of variables, as large as cliques of ``2 ** bits`` entries allow.

    Attributes
    ----------
    held : ndarray
        The variables outside it.
    effort : float
        Of making it and moving once, in about nanoseconds.
    """

    def __init__(
        self,
        network: Network,
        log_unaries: Floats,
        bits: float,
        maximise: bool,
        random: np.random.Generator,
        budget: Budget,
    ) -> None:
        noise = random.random(len(network.counts)) * 2 ** random.uniform(0, 4)
        found = greedy_order(network.skeleton, noise, bits, budget, skip=True)
        assert found is not None
        order, cliques = found
        self.held = order[(cliques == 0) & (network.counts[order] > 1)]
        counts, self._domains = network.counts.copy(), network.domains.copy()
        counts[self.held], self._firsts = 1, network.starts[self.held]
        route = make_route(network._replace(counts=counts, domains=self._domains), order)
        assert route is not None
        self.effort = route.effort + 3e5 + 100 * len(network.tables.variables)
        self._passes = Passes(route, 1, maximise, budget)
        self._passes.load(log_unaries[None])

    def move(self, states: Ints, random: np.random.Generator | None = None) -> Ints:
        """Return the best assignment that agrees with `states` outside, or a `random` draw."""
        self._domains[self._firsts] = states[self.held]
        self._passes.up()
        return self._passes.trace(1, random)[0]
