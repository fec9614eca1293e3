"""Choose the method: exact where this machine can afford it."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.junction_tree import announce, solve_exactly, solve_forest
from fgraph.algorithms.query import Query
from fgraph.algorithms.reach import is_hopeless, is_large_forest
from fgraph.algorithms.result import Result, concatenate
from fgraph.elimination.budget import Budget
from fgraph.elimination.planner import Planner
from fgraph.errors import LimitError

TIME_LIMIT = 60.0


@dataclass(frozen=True, kw_only=True)
class Auto(Algorithm):
    """The exact answer where it is affordable."""

    name = "auto"
    batched = True

    def solve(self, query: Query) -> Result:
        budget = Budget(query.deadline(self.time_limit or TIME_LIMIT), self.memory_limit)
        if is_large_forest(query.model):
            return announce(self, solve_forest(query, self))
        try:
            if not is_hopeless(query):
                plans = Planner.of(query.model, maximise=query.task == "map").plan(
                    query.log_unaries, budget
                )
                return announce(
                    self, concatenate([solve_exactly(query.select(c), p, budget) for c, p in plans])
                )
        except LimitError:
            pass
        from fgraph.algorithms.sum_product import SumProduct
        from fgraph.algorithms.trw import TRW

        options = {f.name: getattr(self, f.name) for f in dataclasses.fields(Algorithm)}
        return (TRW if query.task == "map" else SumProduct)(**options).solve(query)
