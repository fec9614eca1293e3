"""The messages and beliefs of one call, for one or more cases."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from fgraph import limits, simd
from fgraph.compiling import jit
from fgraph.engine import driver, kernels
from fgraph.engine.blocks import aligned
from fgraph.engine.machine import Layout, Machine
from fgraph.engine.program import Program
from fgraph.engine.records import ITERATE, PROBE, RUN
from fgraph.errors import FgraphError
from fgraph.model.arrays import Floats, Ints
from fgraph.threads import available_threads, pool, thread_map

_CALL_COST = 1e8  # estimated nanoseconds in compiled code, during which Ctrl-C waits
_TEAM_COST = 2e5  # below which waking a thread takes longer than it saves


class Run:
    """Arrays with a first axis over the cases, and the means to run programs on them.

    Attributes
    ----------
    unaries, beliefs : ndarray, (cases, all states)
        Each variable's unary is shifted to a maximum of 0.
    offset : ndarray, (cases,)
        The sum of those shifts, and the model's constant.
    messages : ndarray, (cases, entries)
        Not initialised.
    temperatures : ndarray, (factors,), or None
    shares : ndarray, (variables,), or None
        The ρ and γ of `factor_kernel`, in the run's dtype.
    """

    def __init__(self, machine: Machine, log_unaries: Floats, layout: Layout) -> None:
        self.machine, self.layout, self.cases = machine, layout, len(log_unaries)
        model, states = machine.model, log_unaries.shape[1]
        needed = self.cases * (3 * states + layout.entries) * np.dtype(machine.dtype).itemsize
        limits.require_memory("message passing", needed)
        if self.cases == 1 and np.may_share_memory(log_unaries, model.log_unaries):
            key = ("unaries", machine.dtype)
            self.unaries, shifts = model.prepared(key, lambda: self._normalised(log_unaries))
        else:
            self.unaries, shifts = self._normalised(log_unaries)
        self.offset = shifts + model.constant
        self.beliefs, self.messages = self.empty(states), self.empty(layout.entries)
        self.temperatures: Floats | None = None
        self.shares: Floats | None = None
        self.damping = 0.0
        self._spares: dict[str, Floats] = {}

    def empty(self, length: int) -> Floats:
        """Return an array (cases, length) in the run's dtype."""
        return aligned(self.cases * length, self.machine.dtype).reshape(self.cases, length)

    def spare(self, name: str) -> Floats:
        """Return a copy of the "beliefs" or "messages", in memory that the next copy reuses."""
        array = getattr(self, name)
        if name not in self._spares:
            self._spares[name] = self.empty(array.shape[1])
        self._spares[name][...] = array
        return self._spares[name]

    def use(self, layout: Layout) -> None:
        """Change the layout, making room for its messages if there is too little."""
        self.layout = layout
        if layout.entries > self.messages.shape[1]:
            self.messages = self.empty(layout.entries)

    def refresh(self) -> None:
        """Work out every belief from the messages."""
        self.execute(self.machine.visit_all)

    def totals(self, marginals: Floats | None = None, **arrays: Any) -> Floats:
        """Return the log sum or maximum of each belief, and fill `marginals` if given."""
        totals = np.empty((self.cases, len(self.machine.model.sizes)))
        self.execute(self.machine.visit_all, PROBE, totals=totals, output=marginals, **arrays)
        return totals

    def record(self, program: Program, mode: int) -> Floats:
        """Execute a program, and return the log total of each item that is a factor, else 0.

        The blocks' `offsets` are not added back.
        """
        records = np.zeros((self.cases, len(program.items)), self.machine.dtype)
        self.execute(program, mode, records=records)
        return records

    def execute(
        self,
        program: Program,
        mode: int = ITERATE,
        *,
        iterations: int = 1,
        tol: float = -1.0,
        cases: Ints | None = None,
        shift: Any = 0.0,
        **arrays: Any,
    ) -> tuple[Floats, Ints]:
        """Run a program `iterations` times on `cases`, stopping each once it changes by `tol`.

        `arrays` add to the run's own, or replace them. Return the largest change in each
        iteration, (cases, iterations), and how many ran. Use `affordable` to choose how many.
        """
        layout = self.layout
        own = {"unaries": self.unaries, "beliefs": self.beliefs, "messages": self.messages}
        runs = np.zeros(self.cases, RUN)
        for name, array in {**own, **arrays}.items():
            if array is not None:
                runs[name] = array.ctypes.data + array.strides[0] * np.arange(self.cases)
        for name, array in (
            ("starts", self.machine.model.starts),
            ("edge_variable", self.machine.wiring.edge_variable),
            ("belief_at", self.machine.belief_at),
            ("message_at", layout.message_at),
            ("incoming_firsts", layout.incoming_firsts),
            ("incoming_at", layout.incoming_at),
            ("temperatures", self.temperatures),
            ("shares", self.shares),
        ):
            runs[name] = 0 if array is None else array.ctypes.data
        runs["mode"], runs["damping"], runs["shift"] = mode, self.damping, shift

        changes, counts = np.zeros((self.cases, iterations)), np.zeros(self.cases, np.int64)
        cases = np.arange(self.cases) if cases is None else cases
        addresses, cost = self.machine.kernels(program), program.costs[-1] * iterations

        def work(some: Ints) -> None:
            for start, stop in _slices(program, _CALL_COST / len(some)):
                self._drive(program, addresses, runs, (some, start, stop, tol, changes, counts))

        share = max(1, int(min(_CALL_COST, max(cost * len(cases) / 8, _TEAM_COST)) / max(cost, 1)))
        thread_map(work, [cases[start : start + share] for start in range(0, len(cases), share)])
        return changes, counts

    def affordable(self, program: Program) -> int:
        """Return how many iterations one call of `execute` may take."""
        return max(1, int(_CALL_COST / (program.costs[-1] + 100)))

    def _drive(self, program: Program, addresses: Ints, runs: Any, arguments: Any) -> None:
        machine, (cases, start, stop, _, changes, _) = self.machine, arguments
        cost = (program.costs[stop] - program.costs[start]) * changes.shape[1] * len(cases)
        worthwhile = program.shareable > 0.3 and cost > _TEAM_COST
        threads = available_threads() if worthwhile else 1
        scratch = aligned(threads * machine.scratch, np.uint8)
        job = aligned(driver.TICKETS + driver.LINE * threads, np.int64)
        arrays = (program.steps, program.items, program.phases, program.costs, addresses)
        fields = [array.ctypes.data for array in (*arrays, machine.records, runs, scratch)]
        fields += [machine.scratch, threads, len(machine.blocks), machine.maximise]
        job[: len(fields)], job[len(fields) :] = fields, 0
        try:
            for thread in range(1, threads):
                pool(threads).submit(driver.help_out, job, thread)
            driver.drive(job, *arguments)
        finally:
            job[driver.GATE] = driver.FINISHED
        if job[driver.FAILED]:
            name = type(machine.model.blocks[job[driver.FAILED] - 1].potential).__name__
            raise FgraphError(f"{name}.message raised an error, or gave NaN or +inf")

    def _normalised(self, log_unaries: Floats) -> tuple[Floats, Floats]:
        unaries, shifts = self.empty(log_unaries.shape[1]), np.zeros(self.cases)
        given = np.ascontiguousarray(log_unaries, np.float64).view()
        given.flags.writeable = False  # so that numba sees one type
        floor = kernels.FLOORS[self.machine.dtype]
        _normalise(given, self.machine.model.starts, floor, unaries, shifts)
        return unaries, shifts


def _slices(program: Program, cost: float) -> Any:
    """Return (start, stop) for stretches of the phases that cost about `cost` each."""
    last = len(program.phases) - 1
    if program.costs[-1] <= cost:
        return [(0, last)]
    cuts = np.searchsorted(program.costs, np.arange(0, program.costs[-1], cost))
    return itertools.pairwise(np.unique([*cuts, last]).tolist())


@jit
def _normalise(logs: Floats, starts: Ints, floor: float, out: Floats, shifts: Floats) -> None:
    for case in range(len(logs)):
        for v in range(len(starts) - 1):
            peak = -np.inf
            for i in range(starts[v], starts[v + 1]):
                peak = simd.maximum(peak, logs[case, np.uint64(i)])
            peak = peak if peak > -np.inf else 0.0
            shifts[case] += peak
            for i in range(starts[v], starts[v + 1]):
                value = logs[case, np.uint64(i)] - peak
                out[case, np.uint64(i)] = simd.where(value > -np.inf, max(value, floor), value)
