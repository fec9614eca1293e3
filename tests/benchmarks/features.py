"""Time every algorithm, schedule and potential, on shapes that no peer's workload has.

    python tests/benchmarks/features.py [--size VARIABLES] [MODEL ...]

A cell is the nanoseconds for one message: a warm call of 10 iterations or trees, everything
included, over 10 times the edges. "build" and "first call" are for each edge, too.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np

import fgraph as fg

ITERATIONS = 10
SCHEDULES = ["parallel", "serial", "tree", "random-tree"]
METHODS = {f"sum {s}": {"algorithm": "sum-product", "schedule": s} for s in SCHEDULES}
METHODS |= {f"max {s}": {"algorithm": "max-product", "schedule": s} for s in SCHEDULES[:2]}
METHODS |= {
    "trw": {"algorithm": "trw"},
    "trw-s": {"algorithm": "trw", "task": "map"},
    "mstb": {"algorithm": "mstb"},
}


def with_unaries(size, states, rng):
    graph = fg.FactorGraph()
    x = graph.add_variables("x", size, states)
    graph.add_factors(x[:, None], fg.Table.from_log(rng.normal(size=(size, states))))
    return graph, x


def grid(potential, states, size, rng, weighted=False):
    side = round(size**0.5)
    graph, x = with_unaries(side * side, states, rng)
    edges = fg.grid_edges(x.reshape(side, side))
    graph.add_factors(edges, potential, weight=rng.uniform(0.5, 1, len(edges)) if weighted else 1)
    return graph


def scopes(count, arity, size, rng):
    """Return random scopes with no variable twice."""
    steps = rng.integers(1, max(2, size // arity), (count, arity))
    return (rng.integers(size, size=(count, 1)) + steps.cumsum(axis=1)) % size


def scattered(potential, arity, states, size, rng):
    graph, _ = with_unaries(size, states, rng)
    count = 4 * size // arity
    potential = potential or fg.Table(rng.uniform(0.1, 1, (count, *[states] * arity)))
    graph.add_factors(scopes(count, arity, size, rng), potential)
    return graph


def mixed(size, rng):
    """From two to six states, with one call for each variable and factor."""
    graph, sizes = fg.FactorGraph(), rng.integers(2, 7, size)
    for states in sizes.tolist():
        graph.add_variable(None, states)
    for scope in scopes(2 * size, 2, size, rng):
        graph.add_factor(scope, rng.uniform(0.1, 1, sizes[scope]))
    return graph


def hubs(size, rng):
    """Two stars with the same leaves."""
    graph, x = with_unaries(size, 3, rng)
    for hub in x[:2]:
        graph.add_factors(np.column_stack([np.full(size - 2, hub), x[2:]]), fg.Potts(0.01))
    return graph


MODELS = {
    "Potts, 2 states": partial(grid, fg.Potts(0.3), 2),
    "Potts, 16, weighted": partial(grid, fg.Potts(1), 16, weighted=True),
    "linear, 16, weighted": partial(grid, fg.TruncatedLinear(0.5, 2), 16, weighted=True),
    "linear, 100": partial(grid, fg.TruncatedLinear(0.1, 3), 100),
    "quadratic, 32": partial(grid, fg.TruncatedQuadratic(0.2, 3), 32),
    "random pairs, 5": partial(scattered, None, 2, 5),
    "random triples, 3": partial(scattered, None, 3, 3),
    "parity of 8": partial(scattered, fg.Parity(), 8, 2),
    "at most one of 8": partial(scattered, fg.AtMostOne(), 8, 2),
    "mixed states": mixed,
    "two hubs": hubs,
}


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def row(make, size):
    started = time.perf_counter()
    graph = make(size, np.random.default_rng(0))
    built = time.perf_counter() - started
    edges = sum(group.scopes.size for group in graph.groups if group.arity > 1)
    calls = [partial(fg.infer, graph, max_iters=ITERATIONS, tol=0, **m) for m in METHODS.values()]
    fg.infer(make(size, np.random.default_rng(1)), "sum-product", max_iters=1, tol=0)  # compiles
    first = seconds(calls[0])
    warm = [min(seconds(call) for _ in range(3)) / ITERATIONS for call in calls]
    return [1e9 * spent / edges for spent in (built, first, *warm)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    args = parser.parse_args()
    warnings.simplefilter("ignore", fg.ConvergenceWarning)
    print("| Model | build | first call |", " | ".join(METHODS), "|")
    print("|---|" + "--:|" * (2 + len(METHODS)))
    for name in args.models:
        cells = " | ".join(f"{cell:,.0f}" for cell in row(MODELS[name], args.size))
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
