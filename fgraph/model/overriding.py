"""Honour a subclass of a built-in potential that changes its values and nothing else."""

from __future__ import annotations

from typing import Any, Self

from fgraph.model.arrays import Floats, Ints
from fgraph.model.potential import BuiltIn, Potential, Shape


def as_defined(potential: Potential) -> Potential:
    """Return the potential, hiding any inherited structure that its own `log_values` outdates."""
    if isinstance(potential, BuiltIn):
        definer = next(kind for kind in type(potential).__mro__ if "log_values" in vars(kind))
        if not definer.__module__.startswith("fgraph.") and "structure" not in vars(definer):
            return _ValuesOnly(potential)
    return potential


class _ValuesOnly(Potential):
    def __init__(self, inner: Potential) -> None:
        self._inner, self.parameters = inner, inner.parameters

    def log_values(self, states: Ints) -> Floats:
        return self._inner.log_values(states)

    def check_shape(self, shape: Shape) -> None:
        self._inner.check_shape(shape)

    def factor_count(self, arity: int) -> int | None:
        return self._inner.factor_count(arity)

    def with_parameters(self, parameters: Any) -> Self:
        return type(self)(self._inner.with_parameters(parameters))

    def __repr__(self) -> str:
        return repr(self._inner)
