"""Read marginals, a free energy and a bound from a loop of sums."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fgraph.algorithms.passing.bounds import probe_sum
from fgraph.algorithms.passing.factor_beliefs import FactorBeliefs
from fgraph.algorithms.passing.loop import Loop
from fgraph.algorithms.result import Result
from fgraph.engine.run import Run
from fgraph.model.arrays import Floats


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
        upper_bound = log_z if loop.exact.all() else least if (least < np.inf).any() else None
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
