"""How near TRW-S comes to its own bound on the Tsukuba pair of the Middlebury stereo set.

    python tests/benchmarks/stereo.py LEFT RIGHT

The data cost is the absolute difference summed over colours, capped at 60. The smoothness cost
is 20 · min(|a - b|, 2), doubled between pixels whose colours differ by at most 8.
"""

import argparse
import time

import numpy as np
from PIL import Image

import fgraph as fg

DISPARITIES = 16


def stereo_graph(left, right):
    columns = np.maximum(np.arange(left.shape[1])[:, None] - np.arange(DISPARITIES), 0)
    cost = np.minimum(np.abs(left[:, :, None] - right[:, columns]).sum(axis=-1), 60)
    graph = fg.FactorGraph()
    x = graph.add_variables("x", left.shape[:2], DISPARITIES)
    graph.add_factors(x.reshape(-1, 1), fg.Table.from_log(-cost.reshape(-1, DISPARITIES)))
    edges = fg.grid_edges(x)
    contrast = np.abs(np.diff(left.reshape(-1, 3)[edges], axis=1)).max(axis=(1, 2))
    graph.add_factors(edges, fg.TruncatedLinear(20, 40), weight=np.where(contrast <= 8, 2, 1))
    return graph


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs=2)
    pair = [
        np.asarray(Image.open(path).convert("RGB"), float) for path in parser.parse_args().images
    ]
    graph = stereo_graph(*pair)
    fg.infer(graph, "trw", task="map", max_iters=1, tol=0)  # compiles
    print("| Iterations | Energy | Bound | Gap | Seconds |\n|--:|--:|--:|--:|--:|")
    for options in ({"max_iters": 10, "tol": 0}, {"max_iters": 50, "tol": 0}, {}):
        started = time.perf_counter()
        result = fg.infer(graph, "trw", task="map", **options)
        print(
            f"| {result.iterations} | {-result.log_score:,.0f} | {-result.upper_bound:,.0f} "
            f"| {result.gap / -result.upper_bound:.3%} | {time.perf_counter() - started:.1f} |"
        )


if __name__ == "__main__":
    main()
