"""Keep the symmetries that generate the rest: a tiling's two steps, not their many multiples."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from fgraph_symmetry import geometry
from fgraph_symmetry.symmetry import classify
from fgraph_symmetry.verification import Hypothesis

_RIVAL = 0.5  # a shorter step with this share of a longer one's score stands for it
_REACH = 14  # working pixels from a supporting point that count as its region


def keep_generators(found: list[Hypothesis], threshold: float) -> list[Hypothesis]:
    """Drop what follows from better or shorter symmetries, and return the rest, best first.

    A generator takes the score of its best multiple, since that is evidence for it too.
    """
    left = sorted(found, key=lambda h: -h.score)
    kept: list[Hypothesis] = []
    steps: list[Hypothesis] = []  # translations that repeat: their mates have mates
    while shifts := [h for h in left if h.score > threshold and classify(h) == "translation"]:
        best = shifts[0]
        rivals = [h for h in shifts if h.score > _RIVAL * best.score and _covers(h, best)]
        step = min([best, *filter(_repeats, rivals)], key=lambda h: np.hypot(*_shift(h)))
        kept.append(replace(step, score=best.score))
        steps += [step] * _repeats(step)
        left = [h for h in left if h is not step and not _differ_by_steps(h, None, steps)]
    # Of a reflection and the glides that follow from it, the reflection is the one to name.
    for candidate in sorted(left, key=lambda h: -h.score * (3 if h.is_own_inverse else 1)):
        bases = [h for h in kept if classify(candidate) != "reflection" or h.is_own_inverse]
        if not any(_differ_by_steps(candidate, h, steps) or _is_power(candidate, h) for h in bases):
            kept.append(candidate)
    return sorted(kept, key=lambda h: -h.score)


def _shift(found: Hypothesis) -> np.ndarray:
    return found.mean(found.targets - found.points)


def _share_near(found: Hypothesis, places: np.ndarray, region: np.ndarray) -> float:
    """Return the share of `found`'s support whose `places` lie in a region of points."""
    gaps, _ = KDTree(region).query(places, distance_upper_bound=_REACH)
    return float(found.mean(np.isfinite(gaps)))


def _repeats(found: Hypothesis) -> bool:
    return _share_near(found, found.targets, found.points) > 0.25


def _covers(wide: Hypothesis, found: Hypothesis) -> bool:
    return _share_near(found, found.points, np.concatenate([wide.points, wide.targets])) > 0.5


def _differ_by_steps(found: Hypothesis, base: Hypothesis | None, steps: list[Hypothesis]) -> bool:
    """Return whether `found` is `base` (or the identity) and then a move along the steps."""
    matrix = geometry.IDENTITY if base is None else base.matrix
    centre = found.mean(found.points)
    for other in (matrix, geometry.invert(matrix)):
        if abs(found.matrix - other)[:, :2].max() > 0.35:
            continue
        span = [_shift(step) for step in steps if _covers(step, found)]
        if not span or not (base is None or _covers(base, found)):
            return False
        move = geometry.apply(found.matrix - other, centre)
        # Whole numbers of steps are not asked for: under perspective, steps vary too much.
        basis = np.transpose(span)
        rest = move - basis @ np.linalg.lstsq(basis, move, rcond=0.1)[0]
        if np.hypot(*rest) < 5 + 0.15 * np.hypot(*move):
            return True
    return False


def _is_power(found: Hypothesis, base: Hypothesis) -> bool:
    """Return whether `found` is the rotation or glide `base`, done several times over."""
    if base.is_own_inverse or classify(base) == "translation" or classify(found) == "translation":
        return False
    centre = found.mean(found.points)
    corners = centre + np.array([[20, 0], [-10, 17], [-10, -17]])
    wanted = geometry.apply(found.matrix, corners)
    for matrix in (base.matrix, geometry.invert(base.matrix)):
        moved = corners
        for _ in range(6):
            moved = geometry.apply(matrix, moved)
            if geometry.distances(moved, wanted).max() < 5:
                return _covers(base, found)
    return False
