"""Measure the symmetry detector's accuracy, by algorithm.

    python tests/benchmarks/symmetry.py [--photos FOLDER] [--algorithms A,B/SCHEDULE,evidence]

FOLDER holds photographs and a truth.json of their axes. Each is scored upright, and turned by
three random angles. "noisy" is the repeats again, with noise of a further 0.15 of full scale.
The algorithm "evidence" runs no inference, and "sift" is the baseline. scoring.py defines the
figures, except "nodes": the share of nodes on planted copies whose likeliest mate is within 5
pixels of a true one.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import scenes
import symmetry_baseline
from scoring import score

import fgraph_symmetry as fs
from fgraph.cli import format_table

# For each set of images: the kind of truth, --top, and the figures to show.
SETS = {
    "repeats": ("pairs", None, ["recall", "precision", "nodes"]),
    "noisy": ("pairs", None, ["recall", "nodes"]),
    "mirrors": ("axes", 20, ["top_k"]),
    "blanks": ("pairs", None, ["false_alarms"]),
    "photos": ("axes", 20, ["top_k"]),
    "turned": ("axes", 20, ["top_k"]),
}


def write_turned(photos: Path, folder: Path, copies: int, seed: int) -> None:
    """Save each photograph turned by random angles, whole, on black, grey or white in turn."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, truth = np.random.default_rng(seed), {}
    for name, entry in json.loads((photos / "truth.json").read_text()).items():
        image = cv2.imread(str(photos / name))
        size = np.array(image.shape[1::-1])
        for copy in range(copies):
            linear = scenes.turn(rng.uniform(0, 2 * np.pi))
            room = np.ceil(abs(linear) @ size).astype(int)
            matrix = np.c_[linear, (room - 1) / 2 - linear @ (size - 1) / 2]
            ground = [(0, 128, 255)[copy % 3]] * 3
            turned = cv2.warpAffine(image, matrix, room, flags=cv2.INTER_CUBIC, borderValue=ground)
            cv2.imwrite(str(folder / f"{copy}_{name}"), turned)
            ends = np.reshape(entry["axes"], (-1, 2)) @ linear.T + matrix[:, 2]
            truth[f"{copy}_{name}"] = {"axes": ends.reshape(-1, 4).tolist()}
    (folder / "truth.json").write_text(json.dumps(truth))


def write_noisy(clean: Path, folder: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for path in sorted(shutil.copytree(clean, folder).glob("*.jpg")):
        image = cv2.imread(str(path))
        noisy = rng.normal(image, 0.15 * 255).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(path), noisy)


def right_nodes(nodes: np.ndarray, mates: np.ndarray, pairs: list[dict]) -> np.ndarray:
    """Return, for each node on a planted copy, whether its mate is a true one."""
    planted, right = np.zeros((2, len(nodes)), bool)
    for pair in pairs:
        linear, shift = np.hsplit(np.array(pair["matrix"]), [2])
        forward, back = nodes @ linear.T + shift.T, (nodes - shift.T) @ linear
        for on_first, true in ((nodes, forward), (back, back)):
            inside = np.linalg.norm(on_first - pair["disc"][:2], axis=1) < pair["disc"][2]
            planted |= inside
            right |= inside & (np.linalg.norm(mates - true, axis=1) < 5)
    return right[planted]


def measure(folders: dict[str, Path], algorithms: list[str]) -> list[list]:
    """Return a row for each algorithm: the figures of each set, then median CPU ms of inference."""
    rows, seconds = {name: [name] for name in algorithms}, defaultdict(list)
    for title, folder in folders.items():
        kind, top, shown = SETS[title]
        truth, lines = json.loads((folder / "truth.json").read_text()), defaultdict(list)
        right = defaultdict(list)
        for image in truth:
            built = fs.PhotoModel(folder / image)
            for name in algorithms:
                if name == "sift":
                    found = symmetry_baseline.find(folder / image)
                    lines[name].append({"image": image, "symmetries": found})
                    continue
                algorithm, _, schedule = name.partition("/")
                options = {"schedule": schedule} if schedule else {}
                start = time.process_time()
                result = None if name == "evidence" else built.infer(algorithm, **options)
                seconds[name].append(time.process_time() - start)
                found = [item.to_dict() for item in built.extract(result, top)]
                lines[name].append({"image": image, "symmetries": found})
                if "nodes" in shown:
                    mates = built.likeliest_mates(result)
                    right[name] += list(right_nodes(built.nodes, mates, truth[image]["pairs"]))
        for name in algorithms:
            figures = score(kind, truth, lines[name])
            figures["nodes"] = round(np.mean(right[name]), 3) if right[name] else None
            rows[name] += [figures.get(figure, 0.0) for figure in shown]
    return [[*row, round(1000 * np.median(seconds[name] or 0))] for name, row in rows.items()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--photos", type=Path, metavar="FOLDER")
    parser.add_argument("--algorithms", default="sift,evidence,sum-product,max-product,trw,mstb")
    parser.add_argument("--count", type=int, default=60, help="scenes of each kind")
    parser.add_argument("--seed", type=int, default=2024)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {kind: Path(scratch, kind) for kind in ("repeats", "mirrors", "blanks")}
        for kind, folder in folders.items():
            scenes.write(kind, folder, args.count, args.seed)
        folders["noisy"] = Path(scratch, "noisy")
        write_noisy(folders["repeats"], folders["noisy"], args.seed)
        if args.photos:
            folders |= {"photos": args.photos, "turned": Path(scratch, "turned")}
            write_turned(args.photos, folders["turned"], 3, args.seed)
        rows = measure(folders, args.algorithms.split(","))
    titles = [f"{title} {figure}" for title in folders for figure in SETS[title][2]]
    print(format_table(rows, ["algorithm", *titles, "inference ms"]))


if __name__ == "__main__":
    main()
