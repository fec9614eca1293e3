"""One exact pass over a forest: in to the roots, and back out."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fgraph.engine.machine import NOTHING, Layout, Machine
from fgraph.engine.program import Program
from fgraph.engine.records import INWARD, OUTWARD, PROBE
from fgraph.engine.run import Run
from fgraph.model.arrays import Floats
from fgraph.schedules.topology import RootedForest


class ForestPass:
    """The programs for one forest. Only its own factors' messages take any memory."""

    def __init__(self, machine: Machine, forest: RootedForest) -> None:
        self.machine, self.forest = machine, forest
        topology, order = forest.topology, forest.inward()
        self._stored = forest.factors[topology.edge_factor]
        inward = np.zeros(topology.n_edges, bool)
        inward[order.edges] = True
        self.inward_layout = machine.layout(self._stored, inward)
        leaves = np.flatnonzero(np.diff(self.inward_layout.incoming_firsts) == 0).astype(np.int32)
        self._inward = machine.program(order.edges, order.stages, first_visits=leaves)
        self._roots = np.flatnonzero(forest.depths == 0).astype(np.int32)
        self._visit_roots = machine.program(NOTHING, NOTHING, first_visits=self._roots)
        self._offset = machine.offsets[forest.factors].sum()

    @cached_property
    def _outward(self) -> tuple[Program, Layout]:
        order = self.forest.outward()
        layout = self.machine.layout(self._stored, self._stored)
        return self.machine.program(order.edges, order.stages), layout

    def inward(self, run: Run) -> Floats:
        """Return, for each case, the log of the forest's Z or best weight."""
        run.use(self.inward_layout)
        taken_out = run.record(self._inward, INWARD).sum(axis=1, dtype=np.float64)
        totals = np.empty((run.cases, len(self.forest.depths)))
        run.execute(self._visit_roots, PROBE, totals=totals)
        return taken_out + totals[:, self._roots].sum(axis=1) + self._offset + run.offset

    def outward(self, run: Run) -> None:
        """After `inward`, make every belief exact."""
        program, layout = self._outward
        run.use(layout)
        run.execute(program, OUTWARD)
