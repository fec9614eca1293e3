"""Scan every pixel, at every octave, for the two parts of a frieze that need no order.

Rims and spokes are harmonic 0 of the edge orientation about a point, and a half turn is all the
even harmonics. Each is a sum of shifted images. Rims are tried at every tilt, and the other
two look the same at any.
"""

import functools

import numpy as np
from numpy import float32, int8, int16

from fgraph_rotation.arrays import Floats, Ints, kernel
from fgraph_rotation.edges import GRADIENTS, ORIENTATION, Pyramid, spacing
from fgraph_rotation.guesses import Guesses
from fgraph_rotation.padded import Padded
from fgraph_rotation.peaks import peaks
from fgraph_rotation.poses import TILTS, affine, normalised

_DIRECTIONS = 16
_TAPS = 48  # on a ring
_RIMS, _SPOKES = np.arange(8, 18), np.arange(5, 18)  # radii, in pixels of a level
_DISC = 13
_BLOCK = 2048  # pixels summed at once, which stay in the cache
_PEAKS = 300


def scan(pyramid: Pyramid, level: int) -> list[Guesses]:
    """Return the peaks of one level's maps of rims, of spokes and of half turns."""
    features = pyramid.levels[level]
    to_image = np.linalg.inv(pyramid.to_level[level])

    directions = Padded(_direction_responses(features))
    found = (
        _rings(directions, TILTS, _RIMS, turn=0),
        _rings(directions, TILTS[:1], _SPOKES, turn=np.pi / 2),
        _half_turns(features),
    )
    return [
        Guesses(normalised(to_image @ g.poses), g.radii * spacing(level), g.scores) for g in found
    ]


@functools.cache
def _tuning() -> Floats:
    """Return each direction's response to 64 orientations.

    Clutter averages to zero, and any six responses add up within a byte.
    """
    gaps = np.arange(64) / 64 - np.arange(_DIRECTIONS)[:, None] / _DIRECTIONS
    response = np.cos(np.pi * gaps) ** 16
    return (26 * (response - response.mean())).astype(float32)


def _direction_responses(features: Floats) -> Ints:
    cosine, sine = np.moveaxis(features[..., ORIENTATION], -1, 0)
    orientation = np.rint(np.arctan2(sine, cosine) * (32 / np.pi)).astype(int) % 64
    certainty = np.minimum(2 * np.hypot(cosine, sine), 1)
    return np.rint(_tuning()[:, orientation] * certainty).astype(int8)


def _rings(directions: Padded, tilts: Floats, radii: Ints, turn: float) -> Guesses:
    """Return where edges best follow concentric rings, with the best tilt and radius.

    An edge's normal is to be `turn` away from the ring's.
    """
    angles = np.linspace(0, 2 * np.pi, _TAPS, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)])
    normals = np.linalg.inv(tilts) @ circle
    facing = (np.arctan2(normals[:, 1], normals[:, 0]) + turn) / np.pi
    planes = np.rint(facing * _DIRECTIONS).astype(int) % _DIRECTIONS
    taps = np.rint((tilts @ circle)[:, None] * radii[:, None, None]).astype(int)
    offsets = directions.offsets(planes[:, None], taps[:, :, 0], taps[:, :, 1])
    (cubes, strength), (chosen, tilt) = directions.blank(float32), directions.blank(np.int32)
    _sum_rings(directions.flat, offsets, cubes, chosen)
    rows, columns = peaks(strength, _PEAKS)
    tilt = tilt[rows, columns]
    around = offsets[tilt] + directions.index(rows, columns)[:, None, None]
    radius = radii[directions.flat[around].sum(axis=-1).argmax(axis=1)]
    return Guesses(affine(np.c_[columns, rows], tilts[tilt]), radius, strength[rows, columns])


@kernel
def _sum_rings(flat: Ints, offsets: Ints, best: Floats, choice: Ints) -> None:
    n_tilts, n_radii, n_taps = offsets.shape
    for start in range(0, len(best), _BLOCK):
        pixels, best_here, choice_here = flat[start:], best[start:], choice[start:]
        n = min(_BLOCK, len(best_here))
        for tilt in range(n_tilts):
            cubes = np.zeros(n, float32)  # so one whole ring outweighs several arcs
            for radius in range(n_radii):
                at, sums = offsets[tilt, radius], np.zeros(n, int16)
                for k in range(0, n_taps, 6):
                    a, b, c = pixels[at[k] :], pixels[at[k + 1] :], pixels[at[k + 2] :]
                    d, e, f = pixels[at[k + 3] :], pixels[at[k + 4] :], pixels[at[k + 5] :]
                    for i in range(n):
                        sums[i] += int8(a[i] + b[i] + c[i] + d[i] + e[i] + f[i])
                for i in range(n):
                    fit = float32(sums[i])
                    cubes[i] += fit * fit * (fit + abs(fit))
            for i in range(n):
                if cubes[i] > best_here[i]:
                    best_here[i], choice_here[i] = cubes[i], tilt


def _half_turns(features: Floats) -> Guesses:
    """Return the pixels across which gradients best oppose each other."""
    gradients = Padded(np.moveaxis(features[..., GRADIENTS], -1, 0))
    y, x = np.mgrid[-_DISC : _DISC + 1, -_DISC : _DISC + 1].reshape(2, -1)
    half = (np.hypot(x, y) <= _DISC) & (np.arange(len(x)) > len(x) // 2) & ((x + y) % 2 == 0)
    planes = np.arange(6).reshape(3, 1, 2)
    x, y = x[half, None], y[half, None]
    mates = [gradients.offsets(planes, side * x, side * y).reshape(-1, 2) for side in (1, -1)]
    flat, strength = gradients.blank(float32)
    _sum_opposites(gradients.flat, np.hstack(mates), flat)
    rows, columns = peaks(strength, _PEAKS)
    poses = affine(np.c_[columns, rows], np.eye(2))
    return Guesses(poses, np.full(len(poses), _DISC), strength[rows, columns])


@kernel
def _sum_opposites(flat: Floats, offsets: Ints, out: Floats) -> None:
    for start in range(0, len(out), _BLOCK):
        pixels, n = flat[start:], min(_BLOCK, len(out) - start)
        xx, yy, xy = np.zeros(n, float32), np.zeros(n, float32), np.zeros(n, float32)
        for at in offsets:
            x, y, u, v = pixels[at[0] :], pixels[at[1] :], pixels[at[2] :], pixels[at[3] :]
            for i in range(n):
                xx[i] -= x[i] * u[i]
                yy[i] -= y[i] * v[i]
                xy[i] -= x[i] * v[i] + y[i] * u[i]
        # The lesser eigenvalue: parallel lines agree in one direction only.
        for i in range(n):
            out[start + i] = xx[i] + yy[i] - np.sqrt((xx[i] - yy[i]) ** 2 + xy[i] ** 2)
