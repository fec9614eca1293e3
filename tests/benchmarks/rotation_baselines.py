"""Three simple detectors of centres. Each takes grey pixels to (x, y, score), best first."""

import cv2
import numpy as np

TOP = 20


def centre(grey):
    h, w = grey.shape
    return [((w - 1) / 2, (h - 1) / 2, 1.0)]


def hough(grey):
    """OpenCV circles, the most perfect first, concentric ones merged; the score is 1 / rank."""
    smooth = cv2.GaussianBlur(grey, (0, 0), 1.5)
    peaks = []
    for perfectness in (0.9, 0.8, 0.6, 0.4):
        found = cv2.HoughCircles(
            smooth,
            cv2.HOUGH_GRADIENT_ALT,
            dp=1.5,
            minDist=20,
            param1=300,
            param2=perfectness,
            minRadius=10,
            maxRadius=min(grey.shape) // 2,
        )
        for x, y, _ in [] if found is None else found[0]:
            if all(np.hypot(x - u, y - v) >= 20 for u, v, _ in peaks):
                peaks.append((x, y, 1 / (len(peaks) + 1)))
    return peaks[:TOP]


def sift(grey, neighbours=4, sigma=3.0):
    """Pair voting, in the manner of Loy and Eklundh (ECCV 2006).

    Two similar features whose orientations differ by t fix the one point about
    which a rotation by t takes the first to the second. Each pair votes for it.
    """
    detector = cv2.SIFT_create(nfeatures=3000, enable_precise_upscale=True)
    points, descriptors = detector.detectAndCompute(grey, None)
    if len(points) <= neighbours:
        return []
    z = np.array([complex(*p.pt) for p in points])
    angle = np.radians([p.angle for p in points])
    size = np.array([p.size for p in points])
    matches = cv2.BFMatcher().knnMatch(descriptors, descriptors, k=neighbours + 1)
    pairs = {tuple(sorted((m.queryIdx, m.trainIdx))) for row in matches for m in row}
    i, j = np.array(sorted(pairs)).T
    turn = np.exp(1j * (angle[j] - angle[i]))
    keep = (np.abs(np.angle(turn)) > np.radians(15)) & (np.abs(z[i] - z[j]) > 4)
    i, j, turn = i[keep], j[keep], turn[keep]
    c = (z[j] - turn * z[i]) / (1 - turn)
    weight = np.exp(-np.abs(size[i] - size[j]) / (size[i] + size[j])) ** 2
    h, w = grey.shape
    x, y = np.rint(c.real).astype(int), np.rint(c.imag).astype(int)
    inside = (x >= 0) & (x < w) & (y >= 0) & (y < h)
    votes = np.zeros((h, w), np.float32)
    np.add.at(votes, (y[inside], x[inside]), weight[inside])
    votes = cv2.GaussianBlur(votes, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
    votes *= 2 * np.pi * sigma**2
    peaks = []
    for _ in range(TOP):
        _, score, _, at = cv2.minMaxLoc(votes)
        if score <= 0:
            break
        peaks.append((*at, score))
        cv2.circle(votes, at, 20, 0, -1)
    return peaks


BASELINES = {"centre": centre, "hough": hough, "sift": sift}
