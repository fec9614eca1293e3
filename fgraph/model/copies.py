"""Private copies of users' potentials, which keep one object one."""

from __future__ import annotations

import copy
import hashlib
import pickle
import types
from typing import Any

import numpy as np

from fgraph.errors import FgraphError
from fgraph.model.arrays import frozen
from fgraph.model.potential import BuiltIn, Potential


class Copies:
    """An object that is added again, unchanged, gets the same copy, so its factors stay tied."""

    def __init__(self) -> None:
        # The original is kept so that no other object can take over its id.
        self._made: dict[tuple[int, bytes], tuple[Potential, Potential]] = {}

    def of(self, potential: Potential) -> Potential:
        """Return a potential that the caller can no longer change."""
        if isinstance(potential, BuiltIn):
            return potential
        try:
            key = id(potential), _Fingerprint.of(potential)
        except (TypeError, pickle.PicklingError) as error:
            raise FgraphError(f"{type(potential).__name__} cannot be copied: {error}") from None
        if key not in self._made:
            private = copy.deepcopy(potential)
            if isinstance(private.parameters, np.ndarray):
                frozen(private.parameters)  # the graph's groups show it
            self._made[key] = potential, private
        return self._made[key][1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Copies, ()  # ids mean nothing in another process


class _Fingerprint(pickle.Pickler):
    """Digests an object's state. Classes and functions count by identity: lambdas are fine."""

    @classmethod
    def of(cls, value: object) -> bytes:
        digest = hashlib.blake2b()
        cls(types.SimpleNamespace(write=digest.update)).dump(value)
        return digest.digest()

    def persistent_id(self, value: object) -> int | None:
        return id(value) if callable(value) and hasattr(value, "__name__") else None
