"""How the log of a potential changes with its parameters."""

from __future__ import annotations

from functools import singledispatch

import numpy as np

from fgraph.model.arrays import Floats, Ints
from fgraph.model.automata import NoisyOr
from fgraph.model.potential import Potential
from fgraph.model.sparse import SparseTable
from fgraph.model.table import Table

_STEP = 1e-6  # relative, for central differences


def total_log_value(potential: Potential, states: Ints, counts: Floats) -> float:
    """Return Σ counts · log ψ(states), for states (n, rows, arity) and counts (n, rows)."""
    return float(_summed(counts, potential.checked_log_values(states)).sum())


@singledispatch
def slopes(potential: Potential, states: Ints, counts: Floats) -> Floats:
    """Return the gradient of `total_log_value`, shaped like the potential's parameters.

    In general by central differences, which are exact where log ψ is linear in a parameter.
    """
    parameters = np.asarray(potential.parameters, float)
    gradient = np.zeros(parameters.shape)
    for column in range(parameters.shape[-1]):  # rows are independent, so all move at once
        value, step = parameters[..., column], np.zeros(parameters.shape)
        size = step[..., column] = _STEP * np.maximum(
            np.abs(np.where(np.isinf(value), 0, value)), 1
        )
        above, below = (
            potential.with_parameters(moved).checked_log_values(states)
            for moved in (parameters + step, parameters - step)
        )
        with np.errstate(invalid="ignore"):
            rise = np.where(np.isfinite(above - below), above - below, 0)
        gradient[..., column] = _by_row(_summed(counts, rise), parameters) / (2 * size)
    return gradient


@slopes.register(Table)
@slopes.register(SparseTable)
def _listed(potential: Potential, states: Ints, counts: Floats) -> Floats:
    """Each log value is a parameter, so a table that holds its own positions tells which."""
    shape, size = potential.parameters.shape, potential.parameters.size
    positions = potential.with_parameters(np.arange(size).reshape(shape)).log_values(states)
    return tally(positions.astype(np.int64), counts, size).reshape(shape)


@slopes.register(NoisyOr)
def _noisy_or(potential: Potential, states: Ints, counts: Floats) -> Floats:
    """With q = Π (1 - p) over the causes that are on, ψ is q or 1 - q."""
    chances, causes = potential.parameters, states.astype(bool)
    fired, causes[..., -1] = causes[..., -1].copy(), True  # the leak is a cause that is always on
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log_q = np.where(causes, np.log1p(-chances), 0).sum(axis=-1)
        pull = np.where(counts == 0, 0, counts * np.where(fired, 1 / np.expm1(-log_q), -1))
        total = _by_row(np.einsum("nr,nrp->rp", pull, causes), chances)
        return np.where(chances < 1, total / (1 - chances), 0)


def tally(positions: Ints, amounts: Floats, size: int) -> Floats:
    """Return the sum of the amounts at each position below `size`."""
    return np.bincount(positions.ravel(), amounts.ravel(), size).astype(float, copy=False)


def _summed(counts: Floats, values: Floats) -> Floats:
    """Return Σ counts · values over the first axis, where a count of zero cancels -inf."""
    return np.einsum("nr,nr->r", counts, np.where(counts == 0, 0, values))


def _by_row(totals: Floats, parameters: Floats) -> Floats:
    return totals if parameters.ndim == 2 else totals.sum(axis=0)
