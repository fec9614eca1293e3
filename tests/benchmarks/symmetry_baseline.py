"""The baseline for the symmetry benchmarks: SIFT self-matches, grouped into rigid motions.

Matching against the mirrored image too, as Loy and Eklundh do, finds reflections.
"""

import cv2
import numpy as np

NEIGHBOURS, TOLERANCE, MIN_SUPPORT = 3, 3.0, 6


def matches(grey: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return matched points as complex numbers, and the turn that takes each onto its mate."""
    sift = cv2.SIFT_create(contrastThreshold=0.01)
    keys, codes = sift.detectAndCompute(grey, None)
    other_keys, other_codes = (
        sift.detectAndCompute(grey[:, ::-1].copy(), None) if mirrored else (keys, codes)
    )
    rows = []
    if len(keys) > NEIGHBOURS and len(other_keys) > NEIGHBOURS:
        for group in cv2.BFMatcher().knnMatch(codes, other_codes, k=NEIGHBOURS + 1):
            for m in group:
                a, b = keys[m.queryIdx], other_keys[m.trainIdx]
                p, q, angle = complex(*a.pt), complex(*b.pt), b.angle
                if mirrored:
                    q, angle = grey.shape[1] - 1 - q.conjugate(), 180 - angle
                if abs(p - q) > 8 and 0.75 < a.size / b.size < 1.33 and m.distance < 280:
                    rows.append(
                        (p, q, np.exp(1j * np.radians(angle + (a.angle if mirrored else -a.angle))))
                    )
    return tuple(np.array(rows, complex).reshape(-1, 3).T)


def motions(grey: np.ndarray, mirrored: bool) -> list[dict]:
    points, q, turns = matches(grey, mirrored)
    p, found = points.conj() if mirrored else points, []
    free = np.ones(len(p), bool)
    seeds = np.random.default_rng(0).permutation(len(p))[:3000]

    def near(seed: int) -> np.ndarray:
        slack = TOLERANCE + 0.08 * abs(p - p[seed])
        return (abs(turns[seed] * (p - p[seed]) + q[seed] - q) < slack) & (
            abs(turns - turns[seed]) < 0.25
        )

    for seed in sorted(seeds, key=lambda s: -near(s).sum())[:300]:
        inliers = near(seed) & free
        for _ in range(3):
            if inliers.sum() < 3:
                break
            turn = (
                (q[inliers] - q[inliers].mean()) * (p[inliers] - p[inliers].mean()).conj()
            ).sum()
            turn = np.exp(1j * np.angle(turn))
            shift = q[inliers].mean() - turn * p[inliers].mean()
            inliers = free & (abs(turn * p + shift - q) < TOLERANCE) & (abs(turns - turn) < 0.35)
        support = np.unique(points[inliers].round())
        if len(support) < MIN_SUPPORT:
            continue
        backward = q.conj() if mirrored else q
        free &= ~inliers & (abs(turn * backward + shift - points) > TOLERANCE)
        flip = -1 if mirrored else 1
        entry = {
            "kind": "glide" if mirrored else "rotation" if abs(turn - 1) > 0.05 else "translation",
            "matrix": [
                [turn.real, -flip * turn.imag, shift.real],
                [turn.imag, flip * turn.real, shift.imag],
            ],
            "score": len(support),
            "points": [[z.real, z.imag] for z in support],
        }
        along = np.sqrt(turn)
        if mirrored and abs((shift / along).real) < 2 * TOLERANCE:
            middles = (points[inliers] + q[inliers]) / 2 / along
            ends = (
                np.array([middles.real.min(), middles.real.max()]) + 1j * middles.imag.mean()
            ) * along
            entry |= {
                "kind": "reflection",
                "axis": [ends[0].real, ends[0].imag, ends[1].real, ends[1].imag],
            }
        found.append(entry)
    return found


def find(path) -> list[dict]:
    """Return an image's symmetries as JSON entries, best first."""
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    return sorted(motions(grey, False) + motions(grey, True), key=lambda s: -s["score"])
