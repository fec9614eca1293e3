"""Upper bounds that hold for any messages, converged or not.

Messages only move weight between factors and variables, so the model is unchanged:

    log weight = Σ_v b(v) + Σ_f (log ψ(f) - Σ_v M(f→v)).

Split that sum into parts that are easy to solve, and their solutions bound the whole.
"""

from __future__ import annotations

import time

import numpy as np

from fgraph.algorithms.passing.forest import ForestPass
from fgraph.engine.machine import Machine
from fgraph.engine.records import PROBE
from fgraph.engine.run import Run
from fgraph.model.arrays import Bools, Floats
from fgraph.model.flat import FlatModel
from fgraph.model.wiring import Indices
from fgraph.schedules.spanning import covering_forests
from fgraph.schedules.topology import Topology, topology

_FORESTS = 12  # enough to even the weights out, and a multiple of the shortest loops' lengths
_KEPT_EDGES = 2**18  # past which the forests' programs take too much memory to keep


def cover(model: FlatModel) -> tuple[list[Bools], Floats]:
    """Return forests that cover the factors, and the share of them that each factor is in."""
    forests = covering_forests(topology(model), _FORESTS)
    return forests, model.prepared("appearances", lambda: np.mean(forests, axis=0))


def cover_machine(model: FlatModel, dtype: str, maximise: bool) -> Machine:
    """Return the machine whose temperatures are the `cover`'s shares."""
    key = ("cover machine", dtype, maximise)
    return model.prepared(key, lambda: Machine(model, dtype, maximise, cover(model)[1]))


def is_slow_to_bound(model: FlatModel, cases: int) -> bool:
    """Say whether `forest_bound` takes long enough to matter to a time limit."""
    return topology(model).n_edges * cases > _KEPT_EDGES


def forest_bound(run: Run, deadline: float) -> Floats:
    """Return the mean of the forests' ln Z or best scores, which by convexity is a bound.

    It is +inf if slow work meets the `deadline`.
    """
    model, shape = run.machine.model, topology(run.machine.model)
    machine = cover_machine(model, run.machine.dtype, run.machine.maximise)
    forests, appearances = cover(model)
    lengths = model.sizes[shape.edge_variable]
    finite = np.where(run.messages > -np.inf, run.messages, 0)
    tree = Run(machine, model.log_unaries[None].repeat(run.cases, 0), machine.full_layout)
    tree.offset, totals = run.offset, []
    for index, factors in enumerate(forests):
        if time.monotonic() > deadline and is_slow_to_bound(model, run.cases):
            return np.full(run.cases, np.inf)
        # The tree's unaries are b - Σ M/ρ over its factors, which is one refresh.
        scale = (factors / -appearances).astype(machine.dtype)[shape.edge_factor]
        taken = finite * np.repeat(scale, lengths)
        run.execute(machine.visit_all, unaries=run.beliefs, messages=taken, beliefs=tree.unaries)
        totals.append(_cover_pass(machine, index, factors).inward(tree))
    return _rounded_up(np.mean(totals, axis=0), run)


def _cover_pass(machine: Machine, index: int, factors: Bools) -> ForestPass:
    shape = topology(machine.model)

    def prepare() -> ForestPass:
        return ForestPass(machine, shape.rooted(factors))

    keep = shape.n_edges <= _KEPT_EDGES
    return machine.prepared(("cover", index), prepare) if keep else prepare()


class Chains:
    """The monotonic chains of Kolmogorov's TRW-S, for variables in the order of their indices.

    Attributes
    ----------
    shares : ndarray, (variables,)
        One over the number of chains through each variable.
    """

    def __init__(self, shape: Topology) -> None:
        variables, starts = shape.edge_variable, shape.wiring.factor_edges[:-1]
        is_first, is_last = (
            variables == extreme.reduceat(variables, starts)[shape.edge_factor]
            for extreme in (np.minimum, np.maximum)
        )
        before = np.bincount(variables[~is_first], minlength=shape.n_variables)
        after = np.bincount(variables[~is_last], minlength=shape.n_variables)
        chains = np.maximum(np.maximum(before, after), 1)
        self.shares, self._unshared = 1 / chains, (chains - before) / chains
        self._first_edges = np.flatnonzero(is_first).astype(np.int32)

    def bound(self, run: Run) -> Floats:
        """Return the best score of each factor, with a share of its later variables, summed."""
        return _rounded_up(probe_sum(run, "chains", self._first_edges, self._unshared), run)


def probe_sum(
    run: Run, name: str, edges: Indices, variable_weights: Floats, marginals: Floats | None = None
) -> Floats:
    """Return Σ ρ(f) · total(f) + Σ weight(v) · total(v), in logs, or -inf if any total is.

    Each factor is probed through its one of the `edges`, a choice that `name` stands for.
    """
    machine = run.machine
    program = machine.prepared(("probe", name), lambda: machine.probe_program(edges))
    records, totals = run.record(program, PROBE), run.totals(marginals)
    possible = (records.min(axis=1, initial=0) > -np.inf) & (
        totals.min(axis=1, initial=0) > -np.inf
    )
    records[~possible] = totals[~possible] = 0
    if run.temperatures is None:
        factors = records.sum(axis=1, dtype=np.float64) + machine.offsets.sum()
    else:
        heat, blocks = run.temperatures.astype(float), machine.wiring.block_factors
        probed = np.repeat(blocks[program.steps[:, 0]], program.steps[:, 2]) + program.items
        factors = (records * heat[probed]).sum(axis=1) + (machine.offsets * heat).sum()
    total = factors + np.einsum("cv,v->c", totals, variable_weights) + run.offset
    return np.where(possible, total, -np.inf)


def _rounded_up(bound: Floats, run: Run) -> Floats:
    """Allow for rounding, which in float32 could otherwise take a bound below the truth."""
    size = np.where(bound > -np.inf, np.abs(bound - run.offset), 0) + len(run.machine.offsets)
    return bound + 2 * np.finfo(run.machine.dtype).eps * size
