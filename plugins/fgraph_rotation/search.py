"""From an image to a few dozen well-aligned guesses, by ever finer friezes of ever fewer."""

from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter1d

import fgraph as fg
from fgraph_rotation.alignment import Guesses, align
from fgraph_rotation.arrays import Pixels
from fgraph_rotation.edges import Pyramid
from fgraph_rotation.evidence import Evidence
from fgraph_rotation.friezes import COARSE, FINE, MEDIUM, Friezes, Grid
from fgraph_rotation.local import local_centres
from fgraph_rotation.peaks import distances, distinct
from fgraph_rotation.poses import TILTS, affine, same_rim
from fgraph_rotation.scans import scan

_MATCH_DISTANCE = 0.8  # twice the paper's, which tilt defeats
_LARGE = 0.07  # of the diagonal: below this radius, perspective moves a centre by little


def search(image: Pixels, pyramid: Pyramid, seed: int) -> Guesses:
    """Return guesses from both analyses, refined in position, tilt and perspective."""
    coarse = align(pyramid, _proposals(image, pyramid, seed), COARSE, 4, perspective=False)
    coarse = _shortlist(coarse, 60)
    medium = _shortlist(align(pyramid, coarse, MEDIUM, 5), 26)
    medium = Guesses.join(
        [medium, *(_recentred(pyramid, guess) for guess in _large(pyramid, medium))]
    )
    # A flower or a starfish is symmetric only in the large, and finer friezes lead it astray.
    return Guesses.join([align(pyramid, medium, FINE, 3), medium, coarse[:10]])


def _proposals(image: Pixels, pyramid: Pyramid, seed: int) -> Guesses:
    jobs: list[partial] = [partial(local_centres, image, _MATCH_DISTANCE, seed, mirrored=False)]
    jobs += [partial(scan, pyramid, level) for level in range(2, len(pyramid.levels), 2)]
    local, *scans = fg.thread_map(lambda job: job(), jobs)
    rims, spokes, half_turns = (Guesses.join([found[kind] for found in scans]) for kind in range(3))
    untilted = [spokes.best(6), half_turns.best(6)]
    return Guesses.join(
        [
            local[:15],
            _quota(pyramid, rims, 120),
            _quota(pyramid, spokes, 30),
            _quota(pyramid, half_turns, 20),
            _best_tilts(pyramid, Guesses.join(untilted)),
        ]
    )


def _quota(pyramid: Pyramid, guesses: Guesses, count: int) -> Guesses:
    """Return the best, and a few more large ones, which the many small ones would crowd out."""
    ranked = guesses.best()
    rest = ranked[count:]
    return Guesses.join(
        [ranked[:count], rest[rest.radii > _LARGE * pyramid.diagonal][: count // 4]]
    )


def _best_tilts(pyramid: Pyramid, guesses: Guesses) -> Guesses:
    tilts = TILTS[:35]
    poses = affine(guesses.centres[:, None], tilts).reshape(-1, 3, 3)
    radii = np.repeat(guesses.radii, len(tilts))
    tried = align(pyramid, Guesses(poses, radii, radii), COARSE, 0)
    best = tried.scores.reshape(-1, len(tilts)).argmax(axis=1)
    return tried[np.arange(len(guesses)) * len(tilts) + best]


def _shortlist(guesses: Guesses, count: int, apart: float = 0.06) -> Guesses:
    """Return the best guesses that differ in place or in size."""
    ranked = guesses.best()
    near = distances(ranked.centres, ranked.centres) < np.maximum(apart * ranked.radii, 3)
    like_sized = np.abs(np.log(ranked.radii[:, None] / ranked.radii)) < 0.5
    return ranked[distinct(near & like_sized)[:count]]


def _large(pyramid: Pyramid, guesses: Guesses) -> list[Guesses]:
    best = _shortlist(guesses, 8, apart=0.5)
    best = best[best.radii > _LARGE * pyramid.diagonal][:3]
    return [best[i : i + 1] for i in range(len(best))]


def _recentred(pyramid: Pyramid, guess: Guesses) -> Guesses:
    """Try the centres that a guess's strongest rim allows, where steps would not get to."""
    friezes = Friezes(pyramid, guess.poses, pyramid.level_where(guess.radii, MEDIUM.reach), MEDIUM)
    strongest = uniform_filter1d(Evidence(friezes).by_ring[0, :, 0], 3).argmax()
    rim = float(MEDIUM.radii[strongest] * friezes.spacing[0])
    if rim < _LARGE * pyramid.diagonal:
        return guess[:0]
    shifts = 0.04 * np.mgrid[-7:8, -7:8].reshape(2, -1).T
    shifts = shifts[np.hypot(*shifts.T) <= min(rim / pyramid.diagonal, 0.3)]
    radii = np.full(len(shifts), rim)
    tried = align(
        pyramid, Guesses(same_rim(guess.poses[0], rim, shifts), radii, radii), Grid(22, 26, 96), 0
    )
    best = tried.best(4)
    return align(pyramid, Guesses(best.poses, radii[: len(best)], best.scores), MEDIUM, 3)
