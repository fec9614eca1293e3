"""Keep what has been prepared for an object that never changes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Prepared = TypeVar("Prepared")


class Memo:
    """Threads may race to prepare one thing, and then all get the first that was finished."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, prepare: Callable[[], Prepared]) -> Prepared:
        """Return what `prepare` gave the first time that this `key` was asked for."""
        if key not in self._kept:
            self._kept.setdefault(key, prepare())
        return self._kept[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()  # it holds addresses, which mean nothing in another process
