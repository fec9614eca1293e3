"""Time the symmetry detector, warm, and the dense model's spanning trees.

    python tests/benchmarks/symmetry_speed.py [photo] [sift] [large] [dense] [--photos FOLDER]

photo  find_symmetries on 640×480 JPEG files: drawn scenes, or FOLDER's photographs resized
sift   the baseline, on the same files
large  find_symmetries at 4000×3000
dense  one MSTB tree: 128×128 labels, node spacing 4, 4 neighbours, σ = 1, ρ = 0.1, float32

Each runs in a new process, whose peak memory includes the imports.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import scenes
import symmetry_baseline

import fgraph_symmetry as fs
from fgraph.cli import format_table

SIZES = {"photo": (640, 480), "sift": (640, 480), "large": (4000, 3000)}


def clock(function, *args, **options) -> np.ndarray:
    """Return the wall and CPU milliseconds of a call."""
    start = np.array([time.perf_counter(), time.process_time()])
    function(*args, **options)
    return 1000 * ([time.perf_counter(), time.process_time()] - start)


def time_images(name: str, paths: list[Path]) -> list[np.ndarray]:
    find = symmetry_baseline.find if name == "sift" else fs.find_symmetries
    find(paths[0])
    return [clock(find, path) for path in paths]


def time_trees() -> list[np.ndarray]:
    """Take the difference of a long and a short run, which leaves out preparing the graph."""
    image = cv2.resize(scenes.draw("repeats", 0, 0)[0], (128, 128), interpolation=cv2.INTER_AREA)
    model = fs.DenseModel(image, label_spacing=1, node_spacing=4, neighbours=4, sigma=1, rho=0.1)
    model.infer("mstb", trees=2)
    runs = [[clock(model.infer, "mstb", trees=n) for n in (2, 12)] for _ in range(3)]
    return [(long - short) / 10 for short, long in runs]


def measure(name: str, paths: list[Path]) -> list:
    wall, cpu = np.transpose(time_trees() if name == "dense" else time_images(name, paths))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [name, *(round(x) for x in (np.median(wall), wall.max(), np.median(cpu), peak))]


def write_images(name: str, photos: Path | None, folder: Path) -> list[Path]:
    if name not in SIZES:
        return []
    if photos:
        images = [cv2.imread(str(path)) for path in sorted(photos.glob("*.jpg"))[:10]]
    else:
        images = [scenes.draw(kind, i, 0)[0] for kind in scenes.KINDS for i in range(2)]
    paths = [folder / f"{name}{index}.jpg" for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        cv2.imwrite(str(path), cv2.resize(image, SIZES[name], interpolation=cv2.INTER_CUBIC))
    return paths


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=[*SIZES, "dense"], metavar="WORKLOAD")
    parser.add_argument("--photos", type=Path, metavar="FOLDER")
    args, rows = parser.parse_args(), []
    for name in args.names:
        with tempfile.TemporaryDirectory() as folder:
            paths = in_new_process(write_images, name, args.photos, Path(folder))
            rows.append(in_new_process(measure, name, paths))
    print(format_table(rows, ["workload", "median ms", "worst ms", "median CPU ms", "peak MB"]))


if __name__ == "__main__":
    main()
