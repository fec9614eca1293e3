"""Exact inference by eliminating one variable at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fgraph import limits
from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.query import Query
from fgraph.algorithms.result import Result


@dataclass(frozen=True, kw_only=True)
class JunctionTree(Algorithm):
    """Exact marginals, ln Z and best assignments."""

    name = "junction-tree"

    def solve(self, query: Query) -> Result:
        model, best = query.model, query.task == "map"
        sizes, starts = model.sizes.tolist(), model.starts
        add: Any = np.maximum if best else np.logaddexp
        pool = [((v,), query.log_unaries[0, starts[v] : starts[v + 1]]) for v in range(len(sizes))]
        near: dict[int, set[int]] = {v: {v} for v in range(len(sizes))}
        for block in model.blocks:
            shape = block.shape(model.sizes)
            tables = np.broadcast_to(block.log_tables(shape), (len(block), *shape))
            for scope, table in zip(block.scopes.tolist(), tables, strict=True):
                pool.append((tuple(scope), table))
                for v in scope:
                    near[v].update(scope)
        cliques, total = [], model.constant
        while near:
            v = min(near, key=lambda v: math.prod(sizes[u] for u in near[v]))
            scope = (v, *(near.pop(v) - {v}))
            limits.require_memory("a clique", 2**8 * math.prod(sizes[u] for u in scope))
            for u in scope[1:]:
                near[u] = (near[u] | set(scope)) - {v}
            table = sum(_spread(t, s, scope) for s, t in pool if v in s)
            pool = [(s, t) for s, t in pool if v not in s] + [(scope[1:], add.reduce(table))]
            cliques.append((scope, table, pool[-1][1]))
        total += sum(table for _, table in pool)
        logs, states, done = np.zeros(starts[-1]), np.zeros(len(sizes), int), {}
        for scope, table, sent in reversed(cliques):
            v, rest = scope[0], scope[1:]
            states[v] = table[(slice(None), *states[list(rest)])].argmax()
            table = table - np.maximum(sent, -1e300)
            if rest:
                above, belief = done[next(u for u in reversed(done) if u in rest)]
                gone = tuple(i for i, u in enumerate(above) if u not in rest)
                kept = [u for u in above if u in rest]
                table = table + _spread(add.reduce(belief, axis=gone), kept, scope)
            done[v] = scope, table
            logs[starts[v] : starts[v + 1]] = add.reduce(table.reshape(sizes[v], -1), axis=1)
        return query.result(
            self.name,
            exact=True,
            log_beliefs=logs,
            states=states if best else None,
            log_z=None if best else total,
            upper_bound=total,
        )


def _spread(table: Any, scope: Any, onto: Any) -> Any:
    table = table.transpose(np.argsort([onto.index(v) for v in scope]))
    return np.expand_dims(table, [i for i, v in enumerate(onto) if v not in scope])
