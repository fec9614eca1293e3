"""Pick the peaks of a map, and the distinct members of a ranked list."""

import cv2
import numpy as np

from fgraph_rotation.arrays import Floats, Ints


def peaks(strength: Floats, count: int | None = None, reach: int = 2) -> tuple[Ints, Ints]:
    """Return the rows and columns of the highest positive local maxima, best first."""
    strength = np.ascontiguousarray(strength)
    nearby = cv2.dilate(strength, np.ones((2 * reach + 1, 2 * reach + 1), np.uint8))
    rows, columns = np.nonzero((strength >= nearby) & (strength > 0))
    best = np.argsort(-strength[rows, columns], kind="stable")[:count]
    return rows[best], columns[best]


def distances(points: Floats, others: Floats) -> Floats:
    """Return the distance from each of `points` (n, 2) to each of `others` (m, 2)."""
    return np.hypot(*(points.T[:, :, None] - others.T[:, None]))


def leaders(alike: np.ndarray) -> Ints:
    """Return each item's leader: the first item that is like it and follows no other.

    `alike` (n, n) is over items ranked best first. A leader's leader is itself.
    """
    leader = np.full(len(alike), -1)
    for item in range(len(alike)):
        if leader[item] < 0:
            leader[alike[item] & (leader < 0)] = item
            leader[item] = item
    return leader


def distinct(alike: np.ndarray) -> Ints:
    """Return the items that are their own `leaders`."""
    return np.unique(leaders(alike))
