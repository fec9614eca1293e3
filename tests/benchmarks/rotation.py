"""Measure the rotation detector's accuracy, or its speed.

    python tests/benchmarks/rotation.py accuracy [--photos FOLDER] [--methods graph,unary,...]
    python tests/benchmarks/rotation.py timing [--photos FOLDER]

FOLDER holds photographs and a truth.json of their centres. They are scored as they are, and
"moved": mirrored or not, turned, resized and cropped at random. The method "unary" ranks the
graph's candidates without inference. scoring.py defines the figures.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import scenes
from rotation_baselines import BASELINES
from scoring import score

import fgraph_rotation as fr
from fgraph.cli import format_table

TOP = 20
METHODS = ["graph", "unary", "global", "local", "hybrid", *BASELINES]
COLUMNS = ["top_k 5 px", "top_k", "recall", "mean_rank", "precision", "believed recall"]
COLUMNS += ["false_alarms", "order", "group"]


def write_moved(photos: Path, folder: Path, seed: int) -> None:
    """Save each photograph under a random similarity, with its corners cropped."""
    folder.mkdir()
    rng, truth = np.random.default_rng(seed), json.loads((photos / "truth.json").read_text())
    for name, entry in truth.items():
        image = cv2.imread(str(photos / name))
        size = np.array(image.shape[1::-1])
        linear = scenes.turn(rng.uniform(0, 2 * np.pi)) * (rng.choice([-1, 1]), 1)
        linear *= np.exp(rng.uniform(-0.2, 0.2))
        room = (0.9 * abs(linear) @ size).astype(int)
        matrix = np.c_[linear, (room - linear @ size) / 2]
        ground = cv2.mean(image)
        moved = cv2.warpAffine(image, matrix, room, flags=cv2.INTER_CUBIC, borderValue=ground)
        cv2.imwrite(str(folder / name), moved)
        for centre in entry["centres"]:
            centre["x"], centre["y"] = matrix @ [centre["x"], centre["y"], 1]
    (folder / "truth.json").write_text(json.dumps(truth))


def answers(path: Path, methods: list[str]) -> dict[str, tuple[list, list | None]]:
    """Return each method's best centres, and those that it believes, if it can tell."""
    found: dict[str, tuple[list, list | None]] = {}
    if {"graph", "unary"} & set(methods):
        detection = fr.detect(path, top=TOP)
        leaders = [spot[0] for spot in detection.model.spots[:TOP]]
        ranked = {
            "graph": [centre.to_dict() for centre in detection.centres],
            "unary": [_entry(*(detection.to_image @ c.pose)[:2, 2], c.log_odds) for c in leaders],
        }
        found = {name: (best, [c for c in best if c["score"] > 0]) for name, best in ranked.items()}
    for name in set(methods) - set(found):
        if name in BASELINES:
            grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            found[name] = [_entry(*centre) for centre in BASELINES[name](grey)], None
        else:
            found[name] = [c.to_dict() for c in fr.detect(path, name, top=TOP).centres], None
    return found


def _entry(x: float, y: float, strength: float) -> dict:
    return {"x": x, "y": y, "score": strength}


def measure(folder: Path, methods: list[str]) -> list[list]:
    """Return a row of `COLUMNS` for each method. All but the first column allow 10 px."""
    truth = json.loads((folder / "truth.json").read_text())
    found = {image: answers(folder / image, methods) for image in truth}
    rows = []
    for name in methods:
        best, believed = (
            [{"image": image, "centres": found[image][name][which]} for image in truth]
            for which in (0, 1)
        )
        figures = score("centres10", truth, best)
        figures["top_k 5 px"] = score("centres", truth, best).get("top_k")
        sure = {} if believed[0]["centres"] is None else score("centres10", truth, believed)
        figures |= {key: sure.get(key) for key in ("precision", "false_alarms")}
        figures["believed recall"] = sure.get("recall")
        if name not in fr.METHODS:
            figures |= {"order": None, "group": None}
        rows.append([name, *map(figures.get, COLUMNS)])
    return rows


def accuracy(args: argparse.Namespace, scratch: Path) -> None:
    for title in args.sets.split(","):
        folder = scratch / title
        if title in scenes.KINDS:
            scenes.write(title, folder, args.count, args.seed)
        elif not args.photos:
            continue
        elif title == "moved":
            write_moved(args.photos, folder, args.seed)
        else:
            folder = args.photos
        rows = measure(folder, args.methods.split(","))
        print(format_table(rows, [title, *COLUMNS]), end="\n\n", flush=True)


def timing(args: argparse.Namespace, scratch: Path) -> None:
    """Time five images at each size, each size in a process of its own, for its peak memory."""
    if args.photos:
        images = [cv2.imread(str(path)) for path in sorted(args.photos.glob("*.jpg"))[1::11]]
    else:
        images = [scenes.draw("rosettes", index, args.seed)[0] for index in range(5)]
    rows = []
    for size in [(640, 480), (4000, 3000)]:
        paths = [str(scratch / f"{size[0]}_{index}.jpg") for index in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            cv2.imwrite(path, cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))
        child = subprocess.check_output([sys.executable, __file__, "warm", *paths])
        rows.append(["{}×{}".format(*size), *json.loads(child), _command_seconds(paths[0])])
    print(format_table(rows, ["image", "median s", "worst s", "CPU s", "peak MB", "command s"]))
    cold = _command_seconds(str(scratch / "640_0.jpg"), NUMBA_CACHE_DIR=str(scratch / "cache"))
    print(f"\nfirst run, compiling: {cold} s")


def warm(paths: list[str]) -> None:
    fr.detect(paths[0])
    seconds, cpu = [], time.process_time()
    for path in paths:
        start = time.perf_counter()
        fr.detect(path)
        seconds.append(time.perf_counter() - start)
    cpu = (time.process_time() - cpu) / len(paths)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps([*np.round([np.median(seconds), max(seconds), cpu], 2).tolist(), peak]))


def _command_seconds(path: str, **environment: str) -> float:
    command = [Path(sys.executable).with_name("fgraph"), "rotation", path]
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return round(time.perf_counter() - start, 2)


def main() -> None:
    if sys.argv[1:2] == ["warm"]:
        return warm(sys.argv[2:])
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=["accuracy", "timing"])
    parser.add_argument("--photos", type=Path, metavar="FOLDER")
    parser.add_argument("--methods", default="graph,unary", help=f"of {','.join(METHODS)}")
    parser.add_argument("--sets", default="photos,moved,rosettes,blanks")
    parser.add_argument("--count", type=int, default=100, help="scenes of each kind")
    parser.add_argument("--seed", type=int, default=2024)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"accuracy": accuracy, "timing": timing}[args.mode](args, Path(scratch))


if __name__ == "__main__":
    main()
