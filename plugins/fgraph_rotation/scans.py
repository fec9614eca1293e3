"""Scan every pixel, at every octave, for the two parts of a frieze that need no order.

Rims and spokes are harmonic 0 of the edge orientation about a point, and a half turn is all the
even harmonics. Each is a sum of shifted images. Rims are tried at every tilt, and the other
two look the same at any.
"""

import functools

import numpy as np
from numpy import float32, int16

from fgraph_rotation.alignment import Guesses
from fgraph_rotation.arrays import Floats, Ints, kernel
from fgraph_rotation.edges import GRADIENTS, ORIENTATION, Pyramid, spacing
from fgraph_rotation.padded import Padded
from fgraph_rotation.peaks import peaks
from fgraph_rotation.poses import TILTS, affine

_DIRECTIONS = 16
_TAPS = 48  # on a ring
_RIMS, _SPOKES = np.arange(8, 18), np.arange(5, 18)  # radii, in pixels of a level
_DISC = 13
_BLOCK = 1024  # pixels summed at once, which stay in the cache
_PEAKS = 300


def scan(pyramid: Pyramid, level: int) -> tuple[Guesses, Guesses, Guesses]:
    """Return the peaks of one level's maps of rims, of spokes and of half turns."""
    features = pyramid.levels[level]
    to_image = np.linalg.inv(pyramid.to_level[level])

    def guesses(strength: Floats, tilts: Ints | int = 0, radii: Ints | int = _DISC) -> Guesses:
        at = peaks(strength, _PEAKS)
        tilt, radius = (np.broadcast_to(choice, strength.shape)[at] for choice in (tilts, radii))
        centres = np.stack(at[::-1], axis=1) @ to_image[:2, :2] + to_image[:2, 2]
        return Guesses(affine(centres, TILTS[tilt]), radius * spacing(level), strength[at])

    directions = Padded(_direction_responses(features))
    spokes, _, _ = _rings(directions, TILTS[:1], _SPOKES, turn=np.pi / 2)
    rims = _rings(directions, TILTS, _RIMS, turn=0)
    return guesses(*rims), guesses(spokes), guesses(_half_turns(features))


@functools.cache
def _tuning() -> Floats:
    """Return each direction's response to 64 orientations. Clutter averages to zero."""
    gaps = np.arange(64) / 64 - np.arange(_DIRECTIONS)[:, None] / _DIRECTIONS
    response = np.cos(np.pi * gaps) ** 16
    return (100 * (response - response.mean())).astype(float32)


def _direction_responses(features: Floats) -> Ints:
    cosine, sine = np.moveaxis(features[..., ORIENTATION], -1, 0)
    orientation = np.rint(np.arctan2(sine, cosine) * (32 / np.pi)).astype(int) % 64
    certainty = np.minimum(2 * np.hypot(cosine, sine), 1)
    return np.rint(_tuning()[:, orientation] * certainty).astype(int16)


def _rings(
    directions: Padded, tilts: Floats, radii: Ints, turn: float
) -> tuple[Floats, Ints, Ints]:
    """Return how well edges follow concentric rings, with the best tilt and radius.

    An edge's normal is to be `turn` away from the ring's.
    """
    angles = np.linspace(0, 2 * np.pi, _TAPS, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)])
    normals = np.linalg.inv(tilts) @ circle
    facing = (np.arctan2(normals[:, 1], normals[:, 0]) + turn) / np.pi
    planes = np.rint(facing * _DIRECTIONS).astype(int) % _DIRECTIONS
    taps = np.rint((tilts @ circle)[:, None] * radii[:, None, None]).astype(int)
    offsets = directions.offsets(planes[:, None], taps[:, :, 0], taps[:, :, 1])
    (cubes, strength), (choices, choice) = directions.blank(float32), directions.blank(np.int32)
    _sum_rings(directions.flat, offsets, cubes, choices)
    return np.cbrt(strength), choice // len(radii), radii[choice % len(radii)]


@kernel
def _sum_rings(flat: Ints, offsets: Ints, best: Floats, choice: Ints) -> None:
    n_tilts, n_radii, n_taps = offsets.shape
    sums, top, widest = np.empty(_BLOCK, int16), np.empty(_BLOCK, int16), np.empty(_BLOCK, int16)
    cubes = np.empty(_BLOCK, float32)  # so one whole ring outweighs several arcs
    for start in range(0, len(best), _BLOCK):
        pixels, best_here, choice_here = flat[start:], best[start:], choice[start:]
        n = min(_BLOCK, len(best_here))
        for tilt in range(n_tilts):
            for i in range(n):
                cubes[i] = top[i] = widest[i] = 0
            for radius in range(n_radii):
                at = offsets[tilt, radius]
                sums[:] = 0
                for k in range(0, n_taps, 6):
                    a, b, c = pixels[at[k] :], pixels[at[k + 1] :], pixels[at[k + 2] :]
                    d, e, f = pixels[at[k + 3] :], pixels[at[k + 4] :], pixels[at[k + 5] :]
                    for i in range(n):
                        sums[i] += a[i] + b[i] + c[i] + d[i] + e[i] + f[i]
                for i in range(n):
                    fit = float32(max(sums[i], 0))
                    cubes[i] += fit * fit * fit
                    widest[i] = radius if sums[i] > top[i] else widest[i]
                    top[i] = max(sums[i], top[i])
            for i in range(n):
                better = cubes[i] > best_here[i]
                choice_here[i] = tilt * n_radii + widest[i] if better else choice_here[i]
                best_here[i] = max(cubes[i], best_here[i])


def _half_turns(features: Floats) -> Floats:
    """Return how well gradients oppose each other across each pixel."""
    gradients = Padded(np.moveaxis(features[..., GRADIENTS], -1, 0))
    y, x = np.mgrid[-_DISC : _DISC + 1, -_DISC : _DISC + 1].reshape(2, -1)
    half = (np.hypot(x, y) <= _DISC) & (np.arange(len(x)) > len(x) // 2) & ((x + y) % 2 == 0)
    planes = np.arange(6).reshape(3, 1, 2)
    x, y = x[half, None], y[half, None]
    mates = [gradients.offsets(planes, side * x, side * y).reshape(-1, 2) for side in (1, -1)]
    flat, strength = gradients.blank(float32)
    _sum_opposites(gradients.flat, np.hstack(mates), flat)
    return strength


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
