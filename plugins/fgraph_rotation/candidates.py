"""Weigh poses at three resolutions, and find where in the image their evidence lies."""

from dataclasses import dataclass

import numpy as np

import fgraph as fg
from fgraph_rotation.alignment import Guesses
from fgraph_rotation.arrays import Floats, Ints
from fgraph_rotation.edges import Pyramid
from fgraph_rotation.evidence import Evidence, of_order
from fgraph_rotation.friezes import COARSE, FINE, MEDIUM, Friezes
from fgraph_rotation.poses import project, aspects

CELL = 12  # pixels

# Coarse samples are fewer but more surprising. The common factor allows for all that the
# Gaussian model takes for independent and is not.
_WEIGHTS = {FINE: 0.1, MEDIUM: 0.1 * 1.5, COARSE: 0.1 * 2}
_HELD = 0.95  # the share of the evidence that the supporting region holds


@dataclass(frozen=True)
class Candidate:
    """One account of a symmetric object, in the pixels of the reduced image.

    Attributes
    ----------
    pose : (3, 3)
    radius
        Of the supporting region, in the object's plane.
    by_order
        The evidence for each order, in nats. Order 0 is continuous symmetry.
    footprint
        The evidence for the best order, shared out over square cells of the image.
    """

    pose: Floats
    radius: float
    by_order: Floats
    footprint: Floats

    @property
    def centre(self) -> Floats:
        return self.pose[:2, 2]

    @property
    def evidence(self) -> float:
        return float(self.by_order.max())


def weigh(pyramid: Pyramid, guesses: Guesses) -> list[Candidate]:
    """Return a candidate for each guess."""
    batches = fg.thread_map(lambda batch: _weigh(pyramid, batch), guesses.batches(MEDIUM))
    return [candidate for batch in batches for candidate in batch]


def _weigh(pyramid: Pyramid, guesses: Guesses) -> list[Candidate]:
    finest = pyramid.level_where(guesses.radii, FINE.reach)
    friezes = {
        grid: Friezes(
            pyramid, guesses.poses, np.minimum(finest + 2 * i, len(pyramid.levels) - 1), grid
        )
        for i, grid in enumerate(_WEIGHTS)
    }
    evidence = {grid: Evidence(frieze) for grid, frieze in friezes.items()}
    by_order = np.sum([weight * evidence[grid].by_order for grid, weight in _WEIGHTS.items()], 0)
    orders = by_order.argmax(axis=1)

    fine = np.cumsum(of_order(evidence[FINE].by_ring, orders) * _disc(evidence[FINE]), axis=1)
    radii = FINE.radii[(fine >= _HELD * fine[:, -1:]).argmax(axis=1)] * friezes[FINE].spacing
    by_order += (0 * np.log(radii / 60) - 0 * np.log(aspects(guesses.poses)))[:, None]
    footprints = _footprints(pyramid, friezes[MEDIUM], evidence[MEDIUM], orders)
    footprints *= np.maximum(by_order.max(axis=1, keepdims=True), 0)
    return list(map(Candidate, guesses.poses, radii.tolist(), by_order, footprints))


def _disc(evidence: Evidence) -> np.ndarray:
    return np.arange(evidence.by_ring.shape[1]) <= evidence.last_ring[:, None]


def _footprints(pyramid: Pyramid, friezes: Friezes, evidence: Evidence, orders: Ints) -> Floats:
    """Return shares (poses, cells): a ring's evidence lies where it agrees with its symmetry."""
    agreement = np.einsum("kcra,kcra->kra", friezes.values, friezes.symmetrised(orders)).clip(0)
    rings = of_order(evidence.by_ring, orders).clip(0) * _disc(evidence)
    weights = agreement * (rings / (agreement.sum(axis=-1) + 1e-9))[..., None]
    shape = (pyramid.height // CELL + 1, pyramid.width // CELL + 1)
    shares = np.empty((len(orders), np.prod(shape)))
    for pose, spacing, weight, out in zip(
        friezes.poses, friezes.spacing, weights, shares, strict=True
    ):
        points = project(pose, spacing * friezes.grid.radii[:, None], friezes.grid.angles)
        x, y = (points.reshape(-1, 2) / CELL).astype(int).T
        out[:] = np.bincount(np.ravel_multi_index((y, x), shape, "clip"), weight.ravel(), len(out))
    return shares / (shares.sum(axis=1, keepdims=True) + 1e-9)
