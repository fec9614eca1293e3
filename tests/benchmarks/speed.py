"""Time fgraph beside the fastest peer on each workload, and check that their answers agree.

    python tests/benchmarks/speed.py [--peers FOLDER] [--seed N] [WORKLOAD ...]

The peers get a virtual environment of their own, of about 4 GB, which is made if it is missing.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import ours
from workloads import WORKLOADS, Code, Network, energy

HERE = Path(__file__).parent
RIVALS = {
    **dict.fromkeys(["ising", "rbm", "dense", "stereo"], "PGMax"),
    "stereo-energy": "PyMaxflow",
    **dict.fromkeys(["ldpc", "ldpc-noisy"], "ldpc"),
    "chain": "hmmlearn",
    **dict.fromkeys(["alarm-one", "alarm", "hepar2", "andes"], "pyAgrum"),
}


def peers_python(folder):
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        requirements = HERE / "peer-requirements.txt"
        subprocess.run([python, "-m", "pip", "install", "-qr", requirements], check=True)
    return python


def measure(python, library, workload, **options):
    """Return a library's figures and its answer."""
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "workload.pickle"), Path(folder, "answer.npy")
        given.write_bytes(pickle.dumps(workload))
        command = [python, HERE / "measure.py", library, given, answer, json.dumps(options)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        return json.loads(printed.splitlines()[-1]), np.load(answer)


def iterations_to_reach(workload, target, dtype):
    """Return the fewest iterations of TRW-S whose energy is no higher than `target`."""
    for iterations in range(1, 100):
        if energy(workload, ours.build(workload, dtype, "trw", iterations)()) <= target:
            return iterations
    sys.exit(f"TRW-S did not reach the energy {target}")


def agreement(name, workload, mine, theirs):
    """Describe how the answers compare, or exit if they differ by too much for times to count."""
    if name == "stereo-energy":
        energies = energy(workload, mine), energy(workload, theirs.argmax(axis=-1))
        words, same = "energy {:,.0f} against {:,.0f}".format(*energies), energies[0] <= energies[1]
    elif isinstance(workload, Code):  # the decoders stop at different times, so compare decisions
        decoded = [(~answer.argmax(axis=-1).any(axis=-1)).sum() for answer in (mine, theirs)]
        alike = (mine.argmax(axis=-1) == theirs.argmax(axis=-1)).mean()
        words = f"{decoded[0]} words against {decoded[1]}, {alike:.2%} of bits alike"
        same = decoded[0] >= decoded[1] and alike > 0.999
    else:
        difference = np.abs(
            mine / (1 if name != "stereo" else mine.sum(-1)[:, None]) - theirs
        ).max()
        words = f"within {difference:.0e}"
        same = difference < (1e-6 if isinstance(workload, Network) else 1e-3)
    return words if same else sys.exit(f"{name}: the answers differ: {words}")


def compare(name, workload, python):
    peer, theirs = measure(python, RIVALS[name], workload)
    cells = [f"`{name}`", RIVALS[name], f"{1e3 * peer['warm']:,.4g}"]
    for dtype in ("float64", "float32"):
        options = {"dtype": dtype}
        if isinstance(workload, Network) and dtype == "float32":
            cells.append("")  # the junction tree has only one precision
            continue
        if name == "stereo-energy":
            target = energy(workload, theirs.argmax(axis=-1))
            options |= {
                "algorithm": "trw",
                "iterations": iterations_to_reach(workload, target, dtype),
            }
        ours.build(workload, **options)()  # so that compiling is not counted as memory
        figures, mine = measure(sys.executable, "fgraph", workload, **options)
        words = agreement(name, workload, mine, theirs)
        cells.append(f"{1e3 * figures['warm']:.3g} ({peer['warm'] / figures['warm']:.1f}x)")
    cells.append(f"{1e3 * figures['build']:.2g} / {1e3 * peer['build']:,.4g}")
    return [*cells, f"{figures['memory']:.0f} / {peer['memory']:,.0f}", words]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("workloads", nargs="*", default=list(RIVALS))
    args = parser.parse_args()
    python = peers_python(args.peers)
    networks = next(args.peers.glob("lib/*/site-packages/pgmpy/**/alarm.bif.gz")).parent
    print("| Workload | Peer | Peer, ms | float64, ms | float32, ms | Build, ms | MB | Answers |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for name in args.workloads:
        where = {"folder": networks} if RIVALS[name] == "pyAgrum" else {}
        workload = WORKLOADS[name](seed=args.seed, **where)
        print("|", " | ".join(compare(name, workload, python)), "|", flush=True)


if __name__ == "__main__":
    main()
