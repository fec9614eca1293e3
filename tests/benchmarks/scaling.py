"""Time the start of a process, a very large grid, and workloads at ten times their size.

python tests/benchmarks/scaling.py NETWORK.bif
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import workloads
from measure import timed
from speed import measure

GROWING = {  # the second of each pair has ten times the variables or cases
    "ising": [partial(workloads.ising, size=size) for size in (316, 1000)],
    "dense": [partial(workloads.dense, size=size) for size in (64, 202)],
    "stereo": [partial(workloads.stereo, size=size) for size in (128, 405)],
    "chain": [partial(workloads.chain, size=size) for size in (100_000, 1_000_000)],
    "ldpc": [partial(workloads.ldpc, words=words) for words in (100, 1000)],
}


def start_up(network):
    fgraph = Path(sys.executable).with_name("fgraph")
    commands = {
        "`import fgraph`": [sys.executable, "-c", "import fgraph"],
        "`fgraph --help`": [fgraph, "--help"],
        f"`fgraph infer {network.name}`": [fgraph, "infer", network],
    }
    print("| Command | First, s | Later, s |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as cache:
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "capture_output": True}
        for label, command in commands.items():
            run = partial(subprocess.run, command, check=True, **options)
            first, *later = (timed(run)[1] for _ in range(4))
            print(f"| {label} | {first:.2f} | {min(later):.2f} |", flush=True)


def growth():
    print("\n| Workload | Build, s | Solve, s | MB | Time grew | Memory grew |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, pair in GROWING.items():
        measure(sys.executable, "fgraph", pair[0](), dtype="float64")  # compiles
        small, large = (measure(sys.executable, "fgraph", w(), dtype="float64")[0] for w in pair)
        print(
            f"| `{name}` | {large['build']:.2f} | {large['warm']:.2f} | {large['memory']:.0f} | "
            f"{large['warm'] / small['warm']:.1f}x | {large['memory'] / small['memory']:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", type=Path)
    start_up(parser.parse_args().network)
    growth()
