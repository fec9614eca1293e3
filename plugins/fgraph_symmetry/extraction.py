"""Turn belief peaks into a list of symmetries, which the thesis leaves undone (6.3)."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

import fgraph as fg
from fgraph_symmetry import geometry
from fgraph_symmetry.evidence import Evidence
from fgraph_symmetry.generators import keep_generators
from fgraph_symmetry.seeds import Peaks, seeds
from fgraph_symmetry.symmetry import Symmetry, to_symmetry
from fgraph_symmetry.verification import Hypothesis, propose

THRESHOLD = 32.0  # nats; chance reaches about two thirds of it, in clutter and in landscapes
_COMBINED = 4  # the best are multiplied together


def extract(evidence: Evidence, peaks: Peaks, top: int | None) -> list[Symmetry]:
    """Return the symmetries above the threshold, or the `top` best, best first."""
    found = _develop(evidence, seeds(peaks), [], least=0)
    believed = [hypothesis for hypothesis in found if hypothesis.score > THRESHOLD]
    found = _develop(evidence, _implied(believed), found, least=THRESHOLD)
    if top is None:
        found = [hypothesis for hypothesis in found if hypothesis.score > THRESHOLD]
    found = keep_generators(fg.thread_map(Hypothesis.controlled, found), THRESHOLD)
    chosen = found[:top] if top else [h for h in found if h.score > THRESHOLD]
    return [to_symmetry(hypothesis) for hypothesis in chosen]


def _develop(
    evidence: Evidence, matrices: Iterable[np.ndarray], known: list[Hypothesis], least: float
) -> list[Hypothesis]:
    """Test and refine matrices, and merge those that score above `least` with the known."""

    def begin(matrix: np.ndarray) -> Hypothesis:
        first = propose(evidence, matrix)
        return first.refined(1) if first.score > least else first

    begun = [h for h in fg.thread_map(begin, matrices) if h.score > least]
    fresh = [h for h in _distinct(known + begun) if h not in known]
    return _distinct(known + fg.thread_map(lambda h: h.refined(6), fresh))


def _implied(found: list[Hypothesis]) -> Iterator[np.ndarray]:
    """Yield what symmetries suggest: their products, and the fractions of a translation.

    Beliefs favour one mate of each node, so they can miss a pair among several copies.
    """
    matrices = [hypothesis.matrix for hypothesis in found]
    products = [
        geometry.compose(*pair)
        for first, second in combinations(matrices[:_COMBINED], 2)
        for other in (second, geometry.invert(second))
        for pair in ((first, other), (other, first))
    ]
    yield from products
    moves = [matrix - geometry.IDENTITY for matrix in matrices + products[::4]]
    for move in [move for move in moves if abs(move[:, :2]).max() < 0.2][:3]:
        for parts in (2, 3):
            yield geometry.IDENTITY + move / parts


def _distinct(found: list[Hypothesis]) -> list[Hypothesis]:
    """Drop each hypothesis that a better one, or its inverse, mostly agrees with."""
    kept: list[Hypothesis] = []
    rivals = {False: np.empty((0, 2, 3)), True: np.empty((0, 2, 3))}
    for hypothesis in sorted(found, key=lambda h: -h.score):
        if len(hypothesis.nodes) < 3:
            continue
        some = slice(None, None, 1 + len(hypothesis.nodes) // 64)
        points, targets = hypothesis.points[some], hypothesis.targets[some]
        better = rivals[hypothesis.mirrored]
        elsewhere = points @ better[..., :2].mT + better[:, None, :, 2]
        slack = 4 + 0.04 * geometry.distances(points, targets)
        agreed = (geometry.distances(elsewhere, targets) < slack).any(axis=0)
        if np.average(agreed, weights=hypothesis.support[hypothesis.nodes[some]]) < 0.4:
            kept.append(hypothesis)
            both = [hypothesis.matrix, geometry.invert(hypothesis.matrix)]
            rivals[hypothesis.mirrored] = np.concatenate([better, both])
    return kept
