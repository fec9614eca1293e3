"""How each peer library solves a workload: a builder that returns a function to time.

Beliefs are probabilities: (variables, states) for pairwise problems, (words, bits, 2) for codes,
and (queries, all states end to end) for networks.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from workloads import DAMPING, Code, Network, Pairwise

Run = Callable[[], np.ndarray]


def build_pgmax(w: Pairwise | Code) -> Run:
    import jax
    from pgmax import fgraph, fgroup, infer, vgroup

    count, states = w.log_unaries.shape[-2:]
    variables = vgroup.NDVarArray(num_states=states, shape=(count,))
    handles = variables[:]
    graph = fgraph.FactorGraph(variables)
    if isinstance(w, Code):  # PGMax has no parity factor, so list the 32 even words
        even = np.array([c for c in itertools.product((0, 1), repeat=6) if sum(c) % 2 == 0])
        scopes = [[handles[v] for v in check] for check in w.checks.tolist()]
        graph.add_factors(fgroup.EnumFactorGroup(scopes, factor_configs=even))
    else:
        scopes = [[handles[a], handles[b]] for a, b in w.edges.tolist()]
        graph.add_factors(fgroup.PairwiseFactorGroup(scopes, log_potential_matrix=w.log_tables))
    temperature = 0.0 if isinstance(w, Pairwise) and w.max_product else 1.0
    bp = infer.BP(graph.bp_state, temperature=temperature)

    def solve(unaries):
        arrays = bp.run(bp.init(evidence_updates={variables: unaries}), w.iterations, DAMPING)
        return infer.get_marginals(bp.get_beliefs(arrays))[variables]

    # Pass the wiring as arguments: as constants, XLA spends long and much memory folding it.
    traced = jax.make_jaxpr(jax.vmap(solve) if isinstance(w, Code) else solve)(w.log_unaries)
    wiring = jax.device_put(traced.consts)
    compiled = jax.jit(partial(jax.core.eval_jaxpr, traced.jaxpr))
    return lambda: np.asarray(compiled(wiring, w.log_unaries)[0])


def build_pyagrum(w: Network) -> Run:
    import pyagrum as gum

    net = gum.BayesNet()
    for name, table in zip(w.names, w.log_tables, strict=True):
        net.add(name, table.shape[-1])
    for (*parents, v), table in zip(w.scopes, w.log_tables, strict=True):
        for parent in reversed(parents):  # pyAgrum's first axis changes fastest
            net.addArc(parent, v)
        net.cpt(v).fillWith(np.exp(table).ravel().tolist())
    inference = gum.ShaferShenoyInference(net)  # faster than LazyPropagation on these
    inference.setNumberOfThreads(1)
    queries = [{v: s for v, s in enumerate(row) if s >= 0} for row in w.evidence.tolist()]

    def solve(evidence):
        if inference.hardEvidenceNodes() == evidence.keys() and len(queries) > 1:
            inference.updateEvidence(evidence)  # keeps the junction tree
        else:
            inference.setEvidence(evidence)
        inference.makeInference()
        return np.concatenate([inference.posterior(v).toarray() for v in range(len(w.names))])

    return lambda: np.array([solve(evidence) for evidence in queries])


def build_hmmlearn(w: Pairwise) -> Run:
    from hmmlearn.base import BaseHMM

    class GivenUnaries(BaseHMM):
        def _compute_log_likelihood(self, X):
            return X

    states = len(w.log_tables)
    model = GivenUnaries(states, implementation="scaling")
    model.startprob_, model.transmat_ = np.full(states, 1 / states), np.exp(w.log_tables)
    return lambda: model.predict_proba(w.log_unaries)


def build_ldpc(w: Code) -> Run:
    from ldpc import BpDecoder

    matrix = np.zeros((len(w.checks), w.log_unaries.shape[1]), dtype=np.uint8)
    np.put_along_axis(matrix, w.checks, 1, axis=1)
    decoder = BpDecoder(
        matrix, error_rate=0.1, max_iter=w.iterations, bp_method="product_sum", schedule="parallel"
    )

    def solve(llr):  # decode the errors in the hard decisions from their syndrome
        hard = (llr < 0).astype(np.uint8)
        decoder.update_channel_probs(1 / (1 + np.exp(abs(llr))))
        decoder.decode(np.bitwise_xor.reduce(hard[w.checks], axis=1))
        tilt = np.tanh(np.where(hard, -0.5, 0.5) * decoder.log_prob_ratios)
        return np.column_stack([1 + tilt, 1 - tilt]) / 2

    return lambda: np.array([solve(word[:, 0] - word[:, 1]) for word in w.log_unaries])


def build_pymaxflow(w: Pairwise) -> Run:
    from maxflow.fastmin import aexpansion_grid

    count, states = w.log_unaries.shape
    cost = -w.log_unaries.reshape(round(count**0.5), -1, states)
    return lambda: np.eye(states)[aexpansion_grid(cost, -w.log_tables).ravel()]


PEERS = {  # name: (the module to import beforehand, the builder)
    "PGMax": ("pgmax.infer", build_pgmax),
    "pyAgrum": ("pyagrum", build_pyagrum),
    "hmmlearn": ("hmmlearn.base", build_hmmlearn),
    "ldpc": ("ldpc", build_ldpc),
    "PyMaxflow": ("maxflow.fastmin", build_pymaxflow),
}
