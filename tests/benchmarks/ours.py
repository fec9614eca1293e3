"""How fgraph solves a workload, through its public functions. See `peers` for the shapes."""

from __future__ import annotations

import warnings

import numpy as np
from workloads import DAMPING, Code, Network, Pairwise

import fgraph as fg

warnings.simplefilter("ignore", fg.ConvergenceWarning)  # of words that do not decode


def build(w, dtype, algorithm=None, iterations=None):
    """Return a function that solves the workload. Preparing the graph is left to its first call."""
    builder = {Pairwise: _pairwise, Code: _code, Network: _network}[type(w)]
    return builder(w, dtype=dtype, algorithm=algorithm, iterations=iterations)


def _pairwise(w, dtype, algorithm, iterations):
    graph = fg.FactorGraph()
    x = graph.add_variables("x", len(w.log_unaries), w.log_unaries.shape[1])
    graph.add_factors(x[:, None], fg.Table.from_log(w.log_unaries))
    graph.add_factors(w.edges, fg.Table.from_log(w.log_tables))
    if algorithm == "trw":
        options = {"task": "map", "max_iters": iterations, "tol": 0, "dtype": dtype}
        return lambda: fg.infer(graph, "trw", **options).state(x)
    if not w.iterations:
        return lambda: fg.infer(graph, dtype=dtype).marginal(x)
    options = {"schedule": "parallel", "damping": DAMPING, "max_iters": w.iterations, "tol": 0}
    if w.max_product:
        return lambda: fg.infer(graph, "max-product", dtype=dtype, **options).max_marginal(x)
    return lambda: fg.infer(graph, "sum-product", dtype=dtype, **options).marginal(x)


def _code(w, dtype, **_):
    graph = fg.FactorGraph()
    bits = graph.add_variables("bit", w.log_unaries.shape[1], 2)
    graph.add_factors(w.checks, fg.Parity())
    options = {
        "schedule": "parallel",
        "damping": 0,
        "max_iters": w.iterations,
        "stop_if_possible": True,
    }
    options["tol"] = 1e-300  # the peer stops at nothing but a codeword
    return lambda: fg.infer_batch(
        graph, "sum-product", log_likelihood=(bits, w.log_unaries), dtype=dtype, **options
    ).marginal(bits)


def _network(w, **_):
    graph = fg.FactorGraph()
    for name, table in zip(w.names, w.log_tables, strict=True):
        graph.add_variable(name, table.shape[-1])
    for scope, table in zip(w.scopes, w.log_tables, strict=True):
        graph.add_factor(scope, fg.Table.from_log(table))
    everyone, real = graph.variables, np.arange(graph.sizes.max()) < graph.sizes[:, None]
    if len(w.evidence) == 1:
        evidence = {v: s for v, s in enumerate(w.evidence[0].tolist()) if s >= 0}
        return lambda: fg.infer(graph, evidence=evidence).marginal(everyone)[None, real]
    evidence = (everyone, w.evidence)
    return lambda: fg.infer_batch(graph, evidence=evidence).marginal(everyone)[:, real]
