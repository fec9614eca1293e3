"""Read one consistent assignment from max-product messages."""

from __future__ import annotations

import numpy as np

from fgraph.algorithms.query import Query
from fgraph.engine.machine import Machine
from fgraph.engine.program import Program
from fgraph.engine.records import DECIDE
from fgraph.engine.run import Run
from fgraph.schedules.serial import sweep
from fgraph.schedules.topology import topology


class BestSoFar:
    """The best assignment seen, for each case."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self.states = np.zeros((query.cases, len(query.model.sizes)), np.int64)
        self.log_score = np.full(query.cases, -np.inf)

    def decode(self, run: Run) -> None:
        """Fix the variables one by one, each given those before, so that ties break alike."""
        machine, states = run.machine, np.empty_like(self.states)
        beliefs, messages = run.spare("beliefs"), run.spare("messages")
        program = machine.prepared("decode", lambda: _decoding_program(machine))
        run.execute(program, DECIDE, beliefs=beliefs, messages=messages, output=states)
        score = self._query.log_score(states)
        better = score >= self.log_score
        self.states = np.where(better[:, None], states, self.states)
        self.log_score = np.where(better, score, self.log_score)


def _decoding_program(machine: Machine) -> Program:
    shape = topology(machine.model)
    order = sweep(shape, shape.breadth_first)
    first = np.ones(shape.n_variables, bool)
    first[shape.edge_variable[order.edges]] = False
    visits = np.flatnonzero(first).astype(np.int32)
    return machine.program(order.edges, order.stages, first_visits=visits)
