"""`fgraph.testing` must catch the mistakes that authors of algorithms really make."""

from dataclasses import dataclass

import numpy as np
import pytest

import fgraph as fg
from fgraph.testing import check_algorithm, check_potential


@dataclass(frozen=True)
class SkipsAMessage(fg.Tree):
    def orders(self, topology, rng):
        for order in super().orders(topology, rng):
            yield fg.Order(order.edges[1:], order.stages[1:])


@dataclass(frozen=True, kw_only=True)
class DecodesOneByOne(fg.Algorithm):
    tasks = ("map",)

    def solve(self, query):
        right = fg.MaxProduct().solve(query)
        if not right.possible:
            return right
        return query.result(
            "one by one", states=right.max_marginal(query.graph.variables).argmax(-1)
        )


class Transposed(fg.Potential):
    parameters = np.log([1.0, 2.0, 3.0, 4.0])

    def log_values(self, states):
        return self.parameters[2 * states[..., 0] + states[..., 1]]

    @staticmethod
    def message(out, incoming, slot, parameters, weight, maximise, work):
        for b in range(2):  # right for slot 1 alone
            first = incoming[1 - slot, 0] + weight * parameters[b]
            second = incoming[1 - slot, 1] + weight * parameters[2 + b]
            out[b] = max(first, second) if maximise else np.logaddexp(first, second)


def test_a_transposed_table():
    with pytest.raises(AssertionError, match="slot 0"):
        check_potential(Transposed(), (2, 2))


def test_a_skipped_message():
    with pytest.raises(AssertionError):
        check_algorithm("sum-product", schedule=SkipsAMessage(), max_iters=2, tol=0)


def test_ties_decoded_one_by_one():
    with pytest.raises(AssertionError, match="the assignment's score") as caught:
        check_algorithm(DecodesOneByOne)
    assert "add_factor" in "".join(caught.value.__notes__)  # the shrunk graph, as code
