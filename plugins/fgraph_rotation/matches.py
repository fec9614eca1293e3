"""Tentative SIFT correspondences of an image with itself and with its mirror image."""

import cv2
import numpy as np
from numpy import float32

from fgraph_rotation.arrays import Floats, Ints, Pixels, kernel

_FEATURES = 2000
_MIN_APART = 5.0  # pixels
_MAX_SIZE_RATIO = 1.6
_MIN_TURN = np.radians(15)  # a smaller one is more likely a translation


def correspondences(
    image: Pixels, max_distance: float, *, mirrored: bool
) -> tuple[Floats, Floats, Floats]:
    """Return points (n, 2), their mates (n, 2), and the linear maps (n, 2, 2) between them.

    Each feature is paired with its nearest, if the L1 distance between their descriptors,
    normalised to sum to one, is below `max_distance`. With `mirrored`, each is also paired with
    its nearest in the mirror image.
    """
    sift = cv2.SIFT.create(_FEATURES, contrastThreshold=0.02, enable_precise_upscale=True)
    keypoints, found = sift.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None)
    features = np.array([(*k.pt, k.size, k.angle) for k in keypoints]).reshape(-1, 4)
    order = np.lexsort(features.T[[0, 1, 3, 2]])  # by size, whatever OpenCV's threads did
    features = features[order]
    descriptors = np.array(found if keypoints else [], float32).reshape(-1, 128)[order]
    descriptors /= descriptors.sum(axis=1, keepdims=True) + 1e-9
    # Mirroring a patch reverses its descriptor's rows and its orientation bins.
    flipped = descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)

    pairs = []
    for sign, others in [(1, descriptors), (-1, flipped.copy())][: 1 + mirrored]:
        nearest = np.full(len(features), -1)
        _nearest(features, descriptors, others, max_distance, nearest)
        both = np.stack([np.arange(len(features)), nearest])[:, nearest >= 0]
        first, second = features[np.unique(np.sort(both, axis=0), axis=1)]
        turn = np.radians(second[:, 3] - sign * first[:, 3])
        cos, sin = np.cos(turn), np.sin(turn)
        linear = np.moveaxis(np.array([[cos, -sign * sin], [sin, sign * cos]]), -1, 0)
        kept = (cos < np.cos(_MIN_TURN)) | (sign < 0)
        pairs.append((first[kept, :2], second[kept, :2], linear[kept]))
    points, mates, maps = map(np.concatenate, zip(*pairs, strict=True))
    return points, mates, np.ascontiguousarray(maps)


@kernel
def _nearest(features: Floats, own: Floats, others: Floats, limit: float, out: Ints) -> None:
    least = np.full(len(own), limit)
    for i in range(len(own)):
        x, y, size = features[i, 0], features[i, 1], features[i, 2]
        for j in range(i + 1, len(own)):  # in order of size
            if features[j, 2] > _MAX_SIZE_RATIO * size:
                break
            if (features[j, 0] - x) ** 2 + (features[j, 1] - y) ** 2 < _MIN_APART**2:
                continue
            distance = float32(0)
            for k in range(128):
                distance += abs(own[i, k] - others[j, k])
            if distance < least[i]:
                least[i], out[i] = distance, j
            if distance < least[j]:
                least[j], out[j] = distance, i
