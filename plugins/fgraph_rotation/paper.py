"""The three methods of Inagaki and Tanaka, each giving centres best first."""

from collections.abc import Callable

import numpy as np

from fgraph_rotation.arrays import Pixels
from fgraph_rotation.guesses import Guesses
from fgraph_rotation.local import local_centres
from fgraph_rotation.peaks import distances
from fgraph_rotation.strength import strength_map

_MATCH_DISTANCE = 0.4
_PEAKS = 1000
_SMOOTHING = 5.0  # pixels


def global_method(image: Pixels, seed: int) -> Guesses:
    """Return the peaks of the strength map."""
    return strength_map(image).centres(_PEAKS)


def local_method(image: Pixels, seed: int) -> Guesses:
    """Return the centres of grown correspondences, both direct and mirrored."""
    return local_centres(image, _MATCH_DISTANCE, seed, mirrored=True)


def hybrid_method(image: Pixels, seed: int) -> Guesses:
    """Rank the global centres by the smoothed local ones, and by strength where none is near."""
    found, local = global_method(image, seed), local_method(image, seed)
    nearness = np.exp(-0.5 * (distances(found.centres, local.centres) / _SMOOTHING) ** 2)
    return Guesses(found.poses, found.radii, nearness @ local.scores + 1e-3 * found.scores).best()


METHODS: dict[str, Callable[[Pixels, int], Guesses]] = {
    "global": global_method,
    "local": local_method,
    "hybrid": hybrid_method,
}
