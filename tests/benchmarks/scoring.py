"""Score a detector's JSON lines, read from standard input, against a truth.json.

    fgraph rotation FOLDER/*.jpg --json --top 20 | python scoring.py centres FOLDER/truth.json
    fgraph symmetry FOLDER/*.jpg --json --top 20 | python scoring.py axes    FOLDER/truth.json
    fgraph symmetry FOLDER/*.jpg --json          | python scoring.py pairs   FOLDER/truth.json

top_k         share of true items among an image's k best detections, k being its number of items
recall        share of true items matched by any detection
mean_rank     of the matched items, leaving out better-ranked detections that are right too
precision     share of detections that match; meaningful without --top
false_alarms  share of images with nothing to find that get a detection; likewise
order, group  share right, among matched centres whose truth states them

A centre matches within 5 px; `centres10` allows 10, for the labels' own error.
An axis matches within 10 degrees, with midpoints nearer than a fifth of the shorter length.
A pair matches when the matrix, or its inverse, puts the planted disc within 3 px of its copy on
average, and most of the supporting points lie on either disc.
An image with no line, or with an error, counts as missed.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np


def same_centre(found: dict, true: dict, pixels: float = 5) -> bool:
    return bool(np.hypot(found["x"] - true["x"], found["y"] - true["y"]) <= pixels)


def same_axis(found: dict, true: list[float]) -> bool:
    a, b = np.reshape(found["axis"], (2, 2)), np.reshape(true, (2, 2))
    u, v = a[1] - a[0], b[1] - b[0]
    lengths = np.linalg.norm([u, v], axis=1)
    parallel = abs(u @ v) > np.cos(np.radians(10)) * lengths.prod()
    return bool(parallel and np.linalg.norm(a.mean(0) - b.mean(0)) < 0.2 * lengths.min())


def same_pair(found: dict, true: dict) -> bool:
    x, y, radius = true["disc"]
    angles = np.arange(8) * np.pi / 4
    ring = np.stack(
        [x + 0.7 * radius * np.cos(angles), y + 0.7 * radius * np.sin(angles), np.ones(8)]
    )
    matrix, wanted = np.vstack([found["matrix"], [0, 0, 1]]), np.array(true["matrix"])
    error = min(
        np.linalg.norm(m[:2] @ ring - wanted @ ring, axis=0).mean()
        for m in (matrix, np.linalg.pinv(matrix))
    )
    discs = np.array([[x, y], wanted @ [x, y, 1]])
    distances = np.linalg.norm(np.reshape(found["points"], (-1, 1, 2)) - discs, axis=-1).min(axis=1)
    return bool(error <= 3 and 2 * (distances <= 1.2 * radius).sum() > len(distances))


MATCHERS = {
    "centres": same_centre,
    "centres10": partial(same_centre, pixels=10),
    "axes": same_axis,
    "pairs": same_pair,
}


def detections(kind: str, line: dict) -> list[dict]:
    if kind == "centres":
        return line.get("centres", [])
    return [s for s in line.get("symmetries", []) if kind == "pairs" or s["kind"] == "reflection"]


def score(kind: str, truth: dict, lines: list[dict]) -> dict[str, float]:
    """Return the figures above for `lines`, one an image, against the truth by file name."""
    matches, kind = MATCHERS[kind], kind.removesuffix("10")
    by_name = {Path(line["image"]).name: line for line in lines}
    figures: dict[str, list] = {
        name: []
        for name in ("top_k", "recall", "mean_rank", "precision", "false_alarms", "order", "group")
    }
    for name, entry in truth.items():
        found, wanted = detections(kind, by_name.get(name, {})), entry[kind]
        matched: dict[int, int] = {}  # true item -> place in the list; each side is used once
        for place, item in enumerate(found):
            free = (i for i in range(len(wanted)) if i not in matched)
            hit = next((i for i in free if matches(item, wanted[i])), None)
            figures["precision"].append(hit is not None)
            if hit is None:
                continue
            figures["mean_rank"].append(place - len(matched) + 1)
            matched[hit] = place
            for field in ("order", "group") if kind == "centres" else ():
                if wanted[hit].get(field):
                    figures[field].append(item.get(field) == wanted[hit][field])
        figures["recall"] += [i in matched for i in range(len(wanted))]
        figures["top_k"] += [matched.get(i, len(wanted)) < len(wanted) for i in range(len(wanted))]
        if not wanted:
            figures["false_alarms"].append(bool(found))
    return {name: round(float(np.mean(values)), 3) for name, values in figures.items() if values}


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in MATCHERS:
        sys.exit(__doc__)
    rows = [json.loads(line) for line in sys.stdin if line.strip()]
    print(json.dumps(score(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), rows)))
