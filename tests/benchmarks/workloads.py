"""Seeded benchmark problems as plain numpy arrays, the same for every library.

Potentials are natural logs in float64. Grid variables are numbered row by row.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

DAMPING = 0.5


class Pairwise(NamedTuple):
    edges: Ints  # (edges, 2)
    log_unaries: Floats  # (variables, states)
    log_tables: Floats  # (edges, states, states), or (states, states) when shared
    iterations: int  # 0 asks for exact marginals
    max_product: bool = False


class Code(NamedTuple):
    checks: Ints  # (checks, 6): the bits of each row have even parity
    log_unaries: Floats  # (words, bits, 2)
    iterations: int


class Network(NamedTuple):
    names: list[str]
    scopes: list[tuple[int, ...]]  # scopes[v] is (*parents of v, v)
    log_tables: list[Floats]  # one axis for each variable of the scope
    evidence: Ints  # (queries, variables): the observed state, or -1


def grid_edges(side: int) -> Ints:
    ids = np.arange(side * side, dtype=np.int64).reshape(side, side)
    across = np.column_stack([ids[:, :-1].ravel(), ids[:, 1:].ravel()])
    down = np.column_stack([ids[:-1].ravel(), ids[1:].ravel()])
    return np.concatenate([across, down])


def ising(seed: int = 0, size: int = 100) -> Pairwise:
    """Spin glass on a size x size grid, with normal couplings and fields."""
    rng = np.random.default_rng(seed)
    edges, spin = grid_edges(size), np.array([-1.0, 1.0])
    fields = rng.normal(0, 0.5, (size * size, 1))
    couplings = rng.normal(0, 0.5, (len(edges), 1, 1))
    return Pairwise(edges, fields * spin, couplings * np.outer(spin, spin), 100)


def dense(seed: int = 0, size: int = 64, states: int = 16) -> Pairwise:
    """A size x size grid with its own random table on every edge."""
    rng = np.random.default_rng(seed)
    edges = grid_edges(size)
    unaries = rng.normal(size=(size * size, states))
    return Pairwise(edges, unaries, rng.normal(size=(len(edges), states, states)), 50)


def stereo(seed: int = 0, size: int = 128, states: int = 32) -> Pairwise:
    """Noisy rectangles at random depths; the pair cost is min(|a - b|, 4)."""
    rng = np.random.default_rng(seed)
    depth = np.full((size, size), states // 2)
    for top, left, height, width in rng.integers(0, size, (12, 4)):
        depth[top : top + height // 2, left : left + width // 2] = rng.integers(states)
    labels = np.arange(states, dtype=np.float64)
    seen = depth.reshape(-1, 1) + rng.normal(0, 2, (size * size, 1))
    cost = np.minimum(abs(seen - labels), 8) + rng.random((size * size, states))
    table = -np.minimum(abs(labels[:, None] - labels), 4)
    return Pairwise(grid_edges(size), -cost, table, 20, max_product=True)


def rbm(seed: int = 0, size: int = 784, hidden: int = 100) -> Pairwise:
    """Binary units, `size` visible then `hidden` hidden, fully connected."""
    rng = np.random.default_rng(seed)
    edges = np.indices((size, hidden), dtype=np.int64).reshape(2, -1).T + np.array([0, size])
    biases = rng.normal(size=(size + hidden, 1))
    weights = rng.normal(0, 0.1, (len(edges), 1, 1))
    return Pairwise(np.ascontiguousarray(edges), biases * [0, 1], weights * [[0, 0], [0, 1]], 50)


def chain(seed: int = 0, size: int = 100_000, states: int = 8) -> Pairwise:
    """A chain whose shared table is row-stochastic, so it is also an HMM."""
    rng = np.random.default_rng(seed)
    edges = np.column_stack([np.arange(size - 1), np.arange(1, size)])
    table = np.log(rng.dirichlet(np.ones(states), states))
    return Pairwise(edges, rng.normal(size=(size, states)), table, 0)


def ldpc(seed: int = 0, size: int = 1200, words: int = 100, sigma: float = 0.8) -> Code:
    """Gallager's (3,6) code; the zero word is sent as +1s through Gaussian noise."""
    rng = np.random.default_rng(seed)
    checks = np.concatenate([rng.permutation(size).reshape(-1, 6) for _ in range(3)])
    received = rng.normal(1, sigma, (words, size, 1))
    return Code(checks, received * [1, -1] / sigma**2, 50)


def network(name: str, folder: Path, seed: int = 0, size: int = 1000) -> Network:
    """A Bayesian network from pgmpy's `folder` of examples, with `size` evidence sets.

    Each set shows a random fifth of one forward sample, so none has probability zero.
    """
    import fgraph as fg  # the peers' environment reads this module too, and has no fgraph

    graph = fg.load(folder / f"{name}.bif.gz")
    names, families = graph.names, {}
    for group in graph.groups:
        values = np.exp(group.log_tables(group.shape(graph.sizes)))
        values = np.broadcast_to(values, (len(group), *values.shape[1:]))
        for scope, table in zip(group.scopes.tolist(), values, strict=True):
            families[scope[-1]] = tuple(scope), table / table.sum(-1, keepdims=True)
    scopes, tables = map(list, zip(*(families[v] for v in range(len(names))), strict=True))
    rng = np.random.default_rng(seed)
    samples = np.full((size, len(names)), -1, dtype=np.int64)
    while (samples[0] < 0).any():
        for (*parents, v), table in zip(scopes, tables, strict=True):
            if samples[0, v] < 0 and (samples[0, parents] >= 0).all():
                cdf = table[tuple(samples[:, parents].T)].cumsum(-1)
                samples[:, v] = (rng.random((size, 1)) > cdf[..., :-1]).sum(-1)
    rank = rng.random((size, len(names))).argsort(1)
    with np.errstate(divide="ignore"):
        log_tables = [np.log(table) for table in tables]
    return Network(names, scopes, log_tables, np.where(rank < len(names) // 5, samples, -1))


def energy(problem: Pairwise, labels: Ints) -> float:
    """Minus the log score of a labelling: lower is better."""
    edges, unaries, tables = problem[:3]
    tables = np.broadcast_to(tables, (len(edges), *tables.shape[-2:]))
    pairs = tables[np.arange(len(edges)), labels[edges[:, 0]], labels[edges[:, 1]]]
    return -float(unaries[np.arange(len(labels)), labels].sum() + pairs.sum())


WORKLOADS: dict[str, Callable[..., Pairwise | Code | Network]] = {
    "ising": ising,
    "dense": dense,
    "stereo": stereo,
    "stereo-energy": stereo,  # run until the energy is as low as the peer's
    "rbm": rbm,
    "chain": chain,
    "ldpc": ldpc,
    "ldpc-noisy": partial(ldpc, sigma=1.1),  # no word decodes, so no decoder stops early
    "alarm-one": partial(network, "alarm", size=1),
    "alarm": partial(network, "alarm"),
    "hepar2": partial(network, "hepar2"),
    "andes": partial(network, "andes", size=100),
}
