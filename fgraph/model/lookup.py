"""Find a model's factors by their variables."""

from __future__ import annotations

from typing import Any

import numpy as np

from fgraph.model.arrays import Ints
from fgraph.model.factors import FactorGroup
from fgraph.model.flat import FlatModel
from fgraph.model.merging import scope_hashes


def find_factors(model: FlatModel, scopes: Any) -> Ints:
    """Return the factor over each scope's variables, counted block after block, or -1."""
    scopes = scopes.scopes if isinstance(scopes, FactorGroup) else model.variables.indices(scopes)
    scopes = np.atleast_2d(scopes)
    hashes, order = model.prepared("scope_hashes", lambda: _sorted_hashes(model))
    if not len(hashes):
        return np.full(len(scopes), -1)
    wanted = scope_hashes(scopes)
    places = np.minimum(np.searchsorted(hashes, wanted), len(hashes) - 1)
    return np.where(hashes[places] == wanted, order[places], -1)


def _sorted_hashes(model: FlatModel) -> tuple[np.ndarray, Ints]:
    parts = [scope_hashes(block.scopes) for block in model.blocks]
    hashes = np.concatenate([np.empty(0, np.uint64), *parts])
    order = np.argsort(hashes, kind="stable")
    return hashes[order], order
