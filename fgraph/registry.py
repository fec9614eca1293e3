"""Find the installed plug-ins, and look up what they offer."""

from __future__ import annotations

import functools
import pkgutil
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import Any

import pluggy

from fgraph import hookspecs
from fgraph.errors import FgraphError, unknown_name

KINDS = ("algorithms", "schedules", "potentials", "builders", "formats", "commands")


@dataclass
class Entry:
    """One thing that a plug-in offers."""

    name: str
    plugin: str
    target: object

    def load(self) -> Any:
        """Return the object, importing it if the plug-in gave its address."""
        if isinstance(self.target, str):
            try:
                self.target = pkgutil.resolve_name(self.target)
            except Exception as error:
                raise FgraphError(
                    f"plug-in {self.plugin!r} could not load {self.name!r}: {error}"
                ) from error
        return self.target


class Registry:
    """The built-in plug-in, and those registered since.

    Attributes
    ----------
    broken : dict
        The plug-ins that failed to load, each with the reason.
    """

    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        self._manager = pluggy.PluginManager("fgraph")
        self._manager.add_hookspecs(hookspecs)
        self._entries: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}
        self.register(import_module("fgraph.builtin"), "fgraph")

    def register(self, plugin: object, name: str) -> None:
        """Add a module or object with ``@hookimpl`` functions: all that it offers, or nothing."""
        if self._manager.has_plugin(name):
            raise FgraphError(f"a plug-in called {name!r} is already registered")
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            offers = {kind: self._offers(kind, name) for kind in KINDS}
        except Exception as error:
            self.unregister(name)
            raise FgraphError(f"plug-in {name!r} is broken: {error}") from error
        for kind, entries in offers.items():
            self._entries[kind].update(entries)

    def unregister(self, name: str) -> None:
        """Remove a plug-in and all that it offered."""
        self._manager.unregister(name=name)
        for kind, entries in self._entries.items():
            self._entries[kind] = {k: e for k, e in entries.items() if e.plugin != name}

    def load_installed(self) -> None:
        """Register every plug-in in the entry-point group ``fgraph``, noting broken ones."""
        for point in metadata.entry_points(group="fgraph"):
            try:
                self.register(point.load(), point.name)
            except Exception as error:
                self.broken[point.name] = str(error.__cause__ or error)
                message = f"plug-in {point.name!r} is left out: {self.broken[point.name]}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)

    def entries(self, kind: str) -> dict[str, Entry]:
        """Return the entries of one of the `KINDS`, by name."""
        if kind not in KINDS:
            raise unknown_name("kind", kind, KINDS)
        return dict(self._entries[kind])

    def get(self, kind: str, name: str) -> Any:
        """Return the object of this kind and name."""
        entries = self.entries(kind)
        if not isinstance(name, str) or name not in entries:
            raise unknown_name(kind.removesuffix("s"), name, entries)
        return entries[name].load()

    def _offers(self, kind: str, plugin: str) -> dict[str, Entry]:
        entries = {}
        for hook in getattr(self._manager.hook, f"fgraph_{kind}").get_hookimpls():
            if hook.plugin_name == plugin:
                offers = hook.function() or {}
                if not (isinstance(offers, Mapping) and all(isinstance(n, str) for n in offers)):
                    raise FgraphError(f"fgraph_{kind} must return a mapping from names")
                for name, target in offers.items():
                    if rival := self._entries[kind].get(name):
                        raise FgraphError(
                            f"{plugin!r} and {rival.plugin!r} both offer {name!r} among the {kind}"
                        )
                    entries[name] = Entry(name, plugin, target)
        return entries


@functools.cache
def installed() -> Registry:
    """Return the registry that names given to `infer`, `load` and the command line go through."""
    registry = Registry()
    registry.load_installed()
    return registry
