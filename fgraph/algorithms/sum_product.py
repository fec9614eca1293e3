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
from fgraph.engine.run import Run
from fgraph.model.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class SumProduct(Algorithm):
    """Marginals, factor marginals and Bethe's ln Z.

    By default one pass on a forest, and otherwise the parallel schedule with damping 0.5.
    """

    name = "sum-product"
    tasks = ("marginals",)
    batched = True

    def solve(self, query: Query) -> Result:
        return find_marginals(Loop(self, query))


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
