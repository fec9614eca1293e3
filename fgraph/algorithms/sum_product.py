"""Sum-product belief propagation (Pearl 1988; Kschischang, Frey and Loeliger 2001).

    m(f→v)(x_v) = Σ ψ_f(x_f) · Π_{u ≠ v} b_u(x_u) / m(f→u)(x_u),    b_v = φ_v · Π_f m(f→v)

Exact on a forest. With loops the beliefs are approximate, and ln Z is Bethe's estimate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.passing.bounds import probe_sum
from fgraph.algorithms.passing.factor_beliefs import FactorBeliefs
from fgraph.algorithms.passing.loop import Loop
from fgraph.algorithms.query import Query
from fgraph.algorithms.result import Result
from fgraph.engine.records import DECIDE
from fgraph.engine.run import Run
from fgraph.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True)
class SumProduct(Algorithm):
    """Marginals, factor marginals and Bethe's ln Z.

    By default one pass on a forest, and otherwise the parallel schedule with damping 0.5.

    Parameters
    ----------
    stop_if_possible : bool
        Also stop a case once its likeliest states have a weight above zero, as a decoder stops
        at a codeword. This is tested every few iterations.
    """

    name = "sum-product"
    tasks = ("marginals",)
    batched = True

    stop_if_possible: bool = False

    def solve(self, query: Query) -> Result:
        finished = _is_possible if self.stop_if_possible else None
        return find_marginals(Loop(self, query, finished=finished))


def _is_possible(run: Run, cases: Ints) -> Bools:
    """Say for each of `cases` whether every factor allows its variables' likeliest states."""
    states = np.empty((run.cases, len(run.machine.model.sizes)), np.int64)
    spare = run.empty(run.beliefs.shape[1])
    run.execute(run.machine.visit_all, DECIDE, cases=cases, beliefs=spare, output=states)
    return run.machine.model.log_score(states[cases]) > -np.inf


def find_marginals(loop: Loop, bound: Callable[[Run], Floats] | None = None) -> Result:
    """Run the loop, and return its beliefs, its free energy, and the least `bound` seen."""
    run, least = loop.run, np.full(loop.query.cases, np.inf)
    for _ in loop.checkpoints():
        marginals, log_z = run.empty(run.beliefs.shape[1]), loop.log_total
        if log_z is None:
            log_z = _free_energy(run, marginals)
        else:
            run.totals(marginals)
        if bound is not None and not loop.exact.all():
            least = np.minimum(least, bound(run))
        upper_bound = log_z if loop.exact.all() else least if bound else None
        messages = loop.kept(run.messages)
        joint = FactorBeliefs(loop.query.model, loop.kept(run.beliefs), messages, run.temperatures)
        result = loop.report(
            marginals=marginals,
            log_z=log_z,
            upper_bound=upper_bound,
            joint=joint,
            messages=messages,
        )
    return result


def _free_energy(run: Run, marginals: Floats) -> Floats:
    """Return Σ_f ρ_f · ln Z_f + Σ_v (1 - Σ_f ρ_f) · ln Z_v, and fill in the marginals."""
    wiring, counted = run.machine.wiring, run.machine.degrees.astype(float)
    if run.temperatures is not None:
        weights = run.temperatures[wiring.edge_factor]
        counted = np.bincount(wiring.edge_variable, weights, len(counted))
    return probe_sum(run, "first slots", wiring.factor_edges[:-1], 1 - counted, marginals)
