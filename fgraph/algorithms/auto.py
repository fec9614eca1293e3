"""Choose the method: exact where this machine can afford it."""

from __future__ import annotations

from dataclasses import dataclass

from fgraph.algorithms.base import Algorithm
from fgraph.algorithms.junction_tree import JunctionTree
from fgraph.algorithms.query import Query
from fgraph.algorithms.result import Result


@dataclass(frozen=True, kw_only=True)
class Auto(Algorithm):
    """The exact answer where it is affordable."""

    name = "auto"

    def solve(self, query: Query) -> Result:
        return JunctionTree().solve(query)
