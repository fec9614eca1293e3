"""The potential that is a constant floor except on a listed support."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from fgraph.errors import FgraphError
from fgraph.model.arrays import (
    Floats,
    Ints,
    as_integers,
    as_logs,
    as_weights,
    frozen,
    log,
    offsets,
    require_all,
)
from fgraph.model.potential import BuiltIn, Shape, Structure, Use


class SparseTable(BuiltIn):
    """ψ takes the given values on a support, and one floor value everywhere else.

    A message between two variables costs in step with the support. Over more variables the
    potential is tabulated. The `parameters` are the logs of the values, then of the floor.

    Parameters
    ----------
    support : array_like of int, (entries, arity)
        Distinct configurations.
    values : array_like, (entries,) or (factors, entries)
    floor : float or array_like, (factors,)
    """

    def __init__(self, support: Any, values: Any, floor: Any = 0.0) -> None:
        self._store(support, log(as_weights("values", values)), log(as_weights("floor", floor)))

    @classmethod
    def from_log(cls, support: Any, log_values: Any, log_floor: Any = -np.inf) -> Self:
        """Return the potential with these natural logs."""
        table = cls.__new__(cls)
        table._store(support, as_logs("log_values", log_values), as_logs("log_floor", log_floor))
        return table

    def _store(self, support: Any, values: Floats, floor: Floats) -> None:
        self.support = frozen(as_integers("support", support))
        fitting = values.ndim in (1, 2) and floor.shape in ((), values.shape[:-1])
        if not fitting or self.support.shape[:-1] != values.shape[-1:]:
            raise FgraphError(
                "SparseTable takes a support (entries, arity), a value for each entry and a "
                f"floor, got shapes {self.support.shape}, {values.shape} and {floor.shape}"
            )
        require_all(self.support >= 0, self.support, "the support's states must not be negative")
        keys = _keys(self.support)
        self._order = np.argsort(keys)
        self._sorted_keys = keys[self._order]
        twice = self._order[1:][self._sorted_keys[1:] == self._sorted_keys[:-1]]
        if len(twice):
            raise FgraphError(f"the support lists {self.support[twice[0]].tolist()} twice")
        column = np.broadcast_to(floor, values.shape[:-1])[..., None]
        self.parameters = frozen(np.concatenate([values, column], axis=-1))

    def stack_key(self) -> object:
        return type(self), self.support.shape, self.support.tobytes()

    def check_shape(self, shape: Shape) -> None:
        if self.support.shape[1] != len(shape):
            raise FgraphError(f"the support is over {self.support.shape[1]} variables")
        require_all(self.support < shape, self.support, f"the support must lie within {shape}")

    def log_values(self, states: Ints) -> Floats:
        keys = _keys(states)
        left, right = (np.searchsorted(self._sorted_keys, keys, side) for side in ("left", "right"))
        column = np.where(right > left, np.append(self._order, -1)[left], -1)
        if self.parameters.ndim == 1:
            return self.parameters[column]
        return self.parameters[np.arange(len(self.parameters)), column]

    def structure(self, shape: Shape, use: Use) -> Structure:
        if len(shape) != 2:
            return super().structure(shape, use)
        values = np.atleast_2d(self.parameters)
        order_kept = use.powers is None or use.powers.min() > 0
        raised = bool(order_kept and (values >= values[:, -1:]).all())
        sides = [_side(self.support, shape, slot, raised) for slot in (0, 1)]
        header = [raised, 3, 3 + len(sides[0])]
        layout = np.concatenate([header, *sides])
        return Structure("sparse", values, layout, work=2 * max(shape), cost=len(layout) // 2)


def _keys(states: Ints) -> np.ndarray:
    """Return one sortable item for each configuration."""
    rows = np.ascontiguousarray(states, np.int64)
    return rows.view(f"V{8 * rows.shape[-1]}").reshape(rows.shape[:-1])


def _side(support: Ints, shape: Shape, slot: int, raised: bool) -> Ints:
    """Lay out the message to `slot`.

    For each target state there is a stretch of (source state, value index) pairs, and a stretch
    of the nodes, in a segment tree over the source states, that the floor applies to. The array
    holds the bounds of both kinds of stretch, then the stretches.
    """
    size = shape[slot]
    order = np.lexsort((support[:, 1 - slot], support[:, slot]))
    targets, sources = support[order, slot], support[order, 1 - slot]
    counts = np.bincount(targets, minlength=size)
    if raised:  # the floor applies everywhere, and the support adds its excess
        owners, nodes = np.arange(size), np.ones(size, np.int64)
    else:
        firsts = offsets(counts)
        lows = np.insert(sources + 1, firsts[:-1], 0)
        highs = np.insert(sources, firsts[1:], shape[1 - slot])
        gaps, nodes = _cover(lows + shape[1 - slot], highs + shape[1 - slot])
        owners = np.repeat(np.arange(size), counts + 1)[gaps]
    pair_bounds = 2 * (size + 1) + 2 * offsets(counts)
    node_bounds = pair_bounds[-1] + offsets(np.bincount(owners, minlength=size))
    pairs = np.column_stack([sources, order]).ravel()
    return np.concatenate([pair_bounds, node_bounds, pairs, nodes[np.argsort(owners)]])


def _cover(lows: Ints, highs: Ints) -> tuple[Ints, Ints]:
    """Return (range, node) pairs: the segment-tree nodes that make up each range of leaves."""
    ranges = np.arange(len(lows))
    found = [np.empty((2, 0), np.int64)]
    while (open_ := lows < highs).any():
        ranges, lows, highs = ranges[open_], lows[open_], highs[open_]
        found.append(np.stack([ranges, lows])[:, lows % 2 == 1])
        found.append(np.stack([ranges, highs - 1])[:, highs % 2 == 1])
        lows, highs = (lows + 1) // 2, highs // 2
    gaps, nodes = np.concatenate(found, axis=1)
    return gaps, nodes
