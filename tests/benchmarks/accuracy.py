"""Compare fgraph's default answers with the references of published models.

    python tests/benchmarks/accuracy.py FOLDER [--time-limit 20] [--only TEXT...]

FOLDER holds uai/{MAR,PR,MAP}, bif, xmlbif, fg and cases, as docs/exact.md describes.
"""

import argparse
import json
import math
import re
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fgraph as fg

TARGETS = {"MAR": 0.9, "PR": 0.85, "MAP": 0.9}  # the share that must be right; elsewhere, all


class Verdict(NamedTuple):
    right: bool
    note: str
    result: fg.Result | None = None
    tolerable: bool = True  # false for a miss that no share of right answers excuses


def largest_error(result, marginals):
    return max(np.abs(result.marginal(v) - p).max() for v, p in marginals)


def solve_uai(infer, path, task):
    graph, evidence = fg.load(path), fg.load_evidence(f"{path}.evid")
    return graph, infer(graph, task=task, evidence=evidence)


def check_marginals(infer, path):
    _, result = solve_uai(infer, path, "marginals")
    truth = list(enumerate(fg.load_result(f"{path}.MAR").marginals))
    error = largest_error(result, truth)
    distances = [np.linalg.norm(result.marginal(v) ** 0.5 - p**0.5) / 2**0.5 for v, p in truth]
    note = f"error {error:.1e}, Hellinger {np.mean(distances):.1e}"
    return Verdict(error <= 1e-4, note, result, np.mean(distances) <= 0.01)


def check_partition(infer, path):
    _, result = solve_uai(infer, path, "marginals")
    text = Path(f"{path}.PR").read_text().split()[-1]
    tolerance = max(1e-3, 0.5 * 10.0 ** -len(text.partition(".")[2]))  # its last digit's rounding
    error = result.log_z / math.log(10) - float(text)
    bound = math.inf if result.upper_bound is None else result.upper_bound
    slack = bound / math.log(10) - float(text)
    note = f"log10 Z off by {error:+.1e}, its bound by {slack:+.1e}"
    return Verdict(abs(error) <= tolerance, note, result, slack >= -tolerance)


def check_assignment(infer, path):
    graph, result = solve_uai(infer, path, "map")
    reference = graph.log_score(fg.load_result(f"{path}.MAP").states)
    lead = graph.log_score(result.state(graph.variables)) - reference
    gap = math.inf if result.gap is None else result.gap
    return Verdict(lead >= -1e-6, f"score {lead:+.4f}, gap {gap:.4f}", result, lead + gap >= -1e-6)


def check_network(infer, path):
    truth = json.loads((path.parent / "answers" / f"{path.stem}.json").read_text())
    result = infer(fg.load(path), evidence=truth["evidence"])
    graph = fg.load(path)
    marginals = [(v, [p[s] for s in graph.state_names(v)]) for v, p in truth["marginals"].items()]
    error = max(largest_error(result, marginals), abs(result.log_z - truth["log_evidence"]))
    return Verdict(error <= 1e-5, f"error {error:.1e}", result)


def check_libdai(method, infer, path):
    """The output has four digits, so half of the last is allowed."""
    lines = re.search(rf"^{method}\s.*\n((?:#.*\n)+)", path.with_suffix(".out").read_text(), re.M)
    rows = re.findall(r"\{x(\d+)\}, \((.*?)\)", lines[1])
    result = infer(fg.load(path), {"EXACT": "auto", "BP": "sum-product"}[method])
    error = largest_error(result, [(v, np.array(p.split(","), float)) for v, p in rows])
    return Verdict(error <= 5e-5, f"{method}: error {error:.1e}", result)


def check_case(infer, folder):
    case, (path,) = (
        json.loads((folder / "case.json").read_text()),
        folder.glob("model.[ub][ai][if]"),
    )
    expect, task = case["expect"], "map" if case["task"] == "MAP" else "marginals"
    graph = fg.load(path)
    try:
        result = infer(graph, task=task, evidence=case["evidence"])
    except fg.FgraphError as error:
        return Verdict("error" in expect and expect["error"] in str(error), str(error))
    if "error" in expect:
        return Verdict(False, "no error", result)
    if task == "map":
        error = abs(graph.log_score(result.state(graph.variables)) - expect["best_log_score"])
    else:
        error = largest_error(result, expect["marginals"].items())
        error = max(error, abs(result.log_z - expect["log_z"]))
    return Verdict(error <= 1e-9, f"error {error:.1e}", result)


SETS = [
    ("MAR", "uai/MAR/*.uai", check_marginals),
    ("PR", "uai/PR/*.uai", check_partition),
    ("MAP", "uai/MAP/*.uai", check_assignment),
    ("networks", "*bif/*.[bx][im][fl]", check_network),
    ("libDAI", "fg/testfast.fg", partial(check_libdai, "EXACT")),
    ("libDAI", "fg/testfast.fg", partial(check_libdai, "BP")),
    ("cases", "cases/*", check_case),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time-limit", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--memory-limit", type=float, metavar="BYTES")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="in a model's path")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fg.ConvergenceWarning)
    infer = partial(fg.infer, time_limit=args.time_limit, memory_limit=args.memory_limit)
    verdicts = {}
    for name, pattern, check in SETS:
        for path in sorted(args.folder.glob(pattern)):
            if not any(text in str(path.relative_to(args.folder)) for text in args.only):
                continue
            wall, cpu = time.perf_counter(), time.process_time()
            verdicts.setdefault(name, []).append(verdict := check(infer, path))
            times = f"{time.perf_counter() - wall:5.1f} s (CPU {time.process_time() - cpu:4.1f})"
            how = verdict.result and f"{verdict.result.algorithm}{', exact' * verdict.result.exact}"
            word = "right" if verdict.right else "off" if verdict.tolerable else "FAR OFF"
            print(
                f"{name:9}{path.name:24}{word:8}{times}  {how or '':21} {verdict.note}", flush=True
            )

    met = True
    for name, some in verdicts.items():
        right, far = sum(v.right for v in some), sum(not v.tolerable for v in some)
        exact = sum(v.result is not None and v.result.exact for v in some)
        met &= right >= TARGETS.get(name, 1) * len(some) and not far
        print(f"{name}: {right} of {len(some)} right, {exact} proved exact, {far} far off")
    raise SystemExit(0 if met else "a target is missed")


if __name__ == "__main__":
    main()
