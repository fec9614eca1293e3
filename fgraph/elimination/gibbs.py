"""Gibbs sampling in several chains: sweeps of single variables, and exact draws of large blocks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fgraph.elimination.backtracking import Backtracker, GaveUp
from fgraph.elimination.blocks import Block
from fgraph.elimination.budget import Budget
from fgraph.elimination.network import Network
from fgraph.elimination.pruning import prune
from fgraph.elimination.sweeps import Sweeper
from fgraph.errors import LimitError
from fgraph.model.arrays import Floats, Ints
from fgraph.progress import Progress

_LARGE = 2**14  # variables, past which there are fewer chains, and blocks only for zeros' sake
_BLOCKS = 24
_BLOCK_BITS = 8
_WATCHED = 20  # samples of each chain that are compared, at least
_START_WORK = 2**28


class Chains(NamedTuple):
    states: Ints  # (samples, variables), taken from the chains in turn
    stuck: bool  # whether two chains never share a state of some variable under a hard constraint
    disagreement: float  # how far the chains differ in a state's frequency, at nearly the worst


def run_chains(
    network: Network,
    log_unaries: Floats,
    count: int,
    burn_in: int,
    thin: int,
    random: np.random.Generator,
    budget: Budget,
) -> Chains | None:
    """Draw from chains that start at random, or return None if no assignment is possible."""
    pruned = prune(network, network.pad(log_unaries > -np.inf, True), budget)
    if pruned is None:
        return None
    logs, hard, large = pruned.pad(log_unaries), pruned.hard.any(), len(pruned.counts) > _LARGE
    chains, sweeper = 2 if large else 4, Sweeper(pruned, logs)
    blocks = [
        Block(pruned, _BLOCK_BITS, random, budget) for _ in range(4 * hard if large else _BLOCKS)
    ]

    def advance(states: Ints, sweeps: int) -> Ints:
        if blocks:
            states = blocks[random.integers(len(blocks))].move(states, logs, random)
        sweeper.run(states, np.ones(sweeps), random, budget)
        if budget.seconds < 0:
            raise LimitError("sampling did not finish within the time limit")
        return states

    samples = np.empty((count, len(pruned.counts)), np.int64)
    length, lead = -(-count // chains), -(-burn_in // thin)
    watched = range(-(lead // 2), max(length, _WATCHED - lead // 2))
    visits = np.zeros((chains, len(logs)), np.int32)
    with Progress("gibbs", chains * (lead + watched.stop)) as progress:
        for chain in range(chains):
            if (states := _start(pruned, random, budget)) is None:
                return None
            for turn in range(-lead, watched.stop):
                states = advance(states, thin)
                visits[chain, pruned.starts[:-1] + states] += turn in watched
                if 0 <= turn * chains + chain < count:
                    samples[turn * chains + chain] = states
                progress.update(chain * (lead + watched.stop) + lead + turn)
    spread = np.ptp(visits, axis=0) / len(watched)
    constrained = np.diff(pruned.incidence(pruned.hard).bounds)[pruned.owners] > 0
    # Among very many states, some would differ widely by chance.
    disagreement = np.quantile(np.append(spread, 0), 0.999, method="higher")
    return Chains(samples, bool((spread[constrained] == 1).any()), float(disagreement))


def _start(network: Network, random: np.random.Generator, budget: Budget) -> Ints | None:
    if not network.hard.any():
        return network.random_states(random)
    try:
        liking = random.random(len(network.domains))
        return Backtracker(network, _START_WORK, random, budget).find(liking)
    except GaveUp:
        raise LimitError(
            "cannot sample this model: search found no possible assignment to start from"
        ) from None
