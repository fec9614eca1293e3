"""Solve a Sudoku with a potential of our own, by a search that belief propagation guides."""

import numpy as np

import fgraph as fg

PUZZLE = """
    . . . 2 5 . 4 . .
    . 5 . 1 9 . 3 . .
    8 2 . . . . 9 . .
    . 6 . . 7 2 . . .
    . 1 . . . . . 5 .
    . . . 3 8 . . 7 .
    . . 3 . . . . 2 6
    . . 6 . 2 3 . 4 .
    . . 5 . 4 7 . . .
"""


class ExactlyOne(fg.Potential):
    def log_values(self, states):
        return np.where(states.sum(axis=-1) == 1, 0.0, -np.inf)


graph = fg.FactorGraph()
x = graph.add_variables("x", (9, 9, 9), 2)  # whether (row, column) holds digit + 1
boxes = x.reshape(3, 3, 3, 3, 9).transpose(0, 2, 4, 1, 3)
for scopes in (x, x.transpose(0, 2, 1), x.transpose(1, 2, 0), boxes):
    graph.add_factors(scopes.reshape(-1, 9), ExactlyOne())


def solve(known):
    """Return the digits that complete the `known` evidence, or None if there are none."""
    try:
        result = fg.infer(graph, "sum-product", evidence=known, max_iters=20, tol=0)
    except fg.ImpossibleEvidenceError:
        return None
    chances = result.marginal(x)[..., 1]
    if graph.log_score(result.state(x)) == 0:  # every rule is met
        return chances.argmax(axis=-1) + 1
    undecided = (result.log_belief(x) > -np.inf).all(axis=-1)
    guess = x[undecided][chances[undecided].argmax()]
    digits = solve(known | {guess: 1})
    return solve(known | {guess: 0}) if digits is None else digits


cells = np.reshape(PUZZLE.split(), (9, 9))
solution = solve({x[*at, int(cell) - 1]: 1 for at, cell in np.ndenumerate(cells) if cell != "."})
for given, found in zip(cells, solution, strict=True):
    print(*given, "    ", *found)
