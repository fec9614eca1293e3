"""Choose spanning forests, each as a mask over the factors."""

from __future__ import annotations

import numpy as np

from fgraph.compiling import inline, jit
from fgraph.model.arrays import Bools, Ints
from fgraph.model.wiring import Indices, Wiring
from fgraph.schedules.topology import Topology
from fgraph.schedules.wilson import uniform_forest


def covering_forests(topology: Topology, at_least: int) -> list[Bools]:
    """Return forests that between them hold every factor, each favouring the least used so far."""
    if at_least not in topology.covers:
        uses = np.zeros(topology.n_factors, np.int32)
        forests: list[Bools] = []
        while len(forests) < at_least or not uses.all():
            forests.append(without_loops(topology, np.argsort(uses, kind="stable")))
            uses += forests[-1]
        topology.covers[at_least] = forests
    return topology.covers[at_least]


def random_forest(
    topology: Topology, rng: np.random.Generator, wanted: Ints | None = None
) -> Bools:
    """Return a random spanning forest that has the factors `wanted`, but for any that close a loop.

    On a pairwise graph it is uniform among the forests that have them.
    """
    wanted = np.empty(0, np.int64) if wanted is None else wanted
    if not topology.is_pairwise:
        return without_loops(topology, np.append(wanted, rng.permutation(topology.n_factors)))
    chosen, merged = _greedy(topology, wanted)
    components = _greedy(topology, np.arange(topology.n_factors))[1]
    return chosen | uniform_forest(merged[topology.edge_variable], components, rng)


def without_loops(topology: Topology, factors: Ints) -> Bools:
    """Return a mask of the `factors` that, taken in turn, close no loop."""
    return _greedy(topology, factors)[0]


def _greedy(topology: Topology, factors: Ints) -> tuple[Bools, Indices]:
    """Take each factor in turn unless it closes a loop. Also return each variable's component."""
    chosen = np.zeros(topology.n_factors, bool)
    components = np.arange(topology.n_variables, dtype=np.int32)
    _kruskal(topology.wiring, factors, chosen, components)
    return chosen, components


@jit
def _kruskal(wiring: Wiring, factors: Ints, chosen: Bools, parents: Indices) -> None:
    met_by = np.zeros(len(parents), np.int32)
    for turn in range(len(factors)):
        f = factors[turn]
        edges, apart = range(wiring.factor_edges[f], wiring.factor_edges[f + 1]), True
        lowest = len(parents)
        for edge in edges:
            root = _find(parents, wiring.edge_variable[edge])
            apart &= met_by[root] != turn + 1
            met_by[root], lowest = turn + 1, min(lowest, root)
        if apart:
            chosen[f] = True
            for edge in edges:
                parents[_find(parents, wiring.edge_variable[edge])] = lowest
    for v in range(len(parents)):
        parents[v] = parents[parents[v]]  # a parent has a lower index, so it is final already


@inline
def _find(parents: Indices, v: int) -> int:
    while parents[v] != v:
        parents[v] = parents[parents[v]]
        v = parents[v]
    return v
