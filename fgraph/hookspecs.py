"""The hooks through which plug-ins, and fgraph itself, offer things by name.

Each hook returns a mapping from names to objects. A string ``"module:attribute"`` can stand
for an object, so that its imports wait until it is used.
"""

from __future__ import annotations

from collections.abc import Mapping

import pluggy

hookspec = pluggy.HookspecMarker("fgraph")
hookimpl = pluggy.HookimplMarker("fgraph")

Offers = Mapping[str, object] | None


@hookspec
def fgraph_potentials() -> Offers:
    """Offer subclasses of `Potential`."""


@hookspec
def fgraph_builders() -> Offers:
    """Offer functions ``build(source, **options)`` that return a `FactorGraph`."""


@hookspec
def fgraph_algorithms() -> Offers:
    """Offer subclasses of `Algorithm`, or instances."""


@hookspec
def fgraph_schedules() -> Offers:
    """Offer subclasses of `Schedule`, or instances."""


@hookspec
def fgraph_formats() -> Offers:
    """Offer instances of `Format`."""


@hookspec
def fgraph_commands() -> Offers:
    """Offer instances of `Command`, which become subcommands of ``fgraph``."""
