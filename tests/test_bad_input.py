"""Mistakes made through the Python API: each is refused by name, and changes nothing."""

import copy
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import fgraph as fg
from formats.samples import JOINT, WET, garden, joint

NAN, INF = np.nan, np.inf
SQUARE = np.ones((2, 2))


class Listed(fg.Potential):
    def __init__(self, logs):
        self.parameters = logs

    def log_values(self, states):
        return self.parameters[states[..., 0]]


def locked():
    potential = Listed(np.zeros(2))
    potential.lock = threading.Lock()
    return potential


def cases(table):
    return pytest.mark.parametrize(("message", "call"), table.items(), ids=list(table))


def assert_refused(call, message):
    graph = garden()
    with pytest.raises(fg.FgraphError, match=message):
        call(graph)
    assert (graph.names, graph.n_factors) == (["rain", "wind", "wet"], 3)
    np.testing.assert_allclose(joint(graph), JOINT)
    assert graph.add_variable("new", 2) == 3


@cases(
    {
        "already a variable called 'rain'": lambda g: g.add_variable("rain", 2),
        "already a variable called 'wet'": lambda g: g.add_variables("wet", 3, 2),
        "non-empty string, got 7": lambda g: g.add_variable(7, 2),
        "valid Unicode": lambda g: g.add_variable("new", ["\udcff"]),
        "name 'a' twice": lambda g: g.add_variable("new", ["a", "b", "a"]),
        "positive count .* got 0": lambda g: g.add_variable("new", 0),
        "positive count .* got True": lambda g: g.add_variable("new", True),
        r"list of names, got \[0, 1\]": lambda g: g.add_variable("new", [0, 1]),
        r"list of names, got \['a', \[": lambda g: g.add_variable("new", ["a", ["b"]]),
        "list of names, got {": lambda g: g.add_variable("new", {"a", "b"}),
        "at least one, got -1": lambda g: g.add_variables("new", 2, [2, -1]),
        "not negative": lambda g: g.add_variables("new", (2, -1), 2),
        "too many axes": lambda g: g.add_variables("new", (1,) * 70, 2),
        "too many variables: about": lambda g: g.add_variables("new", (0, 2**62), 2),
        "too many variables: 1,099": lambda g: g.add_variables("new", (2**20, 2**20), 2),
        "too many states of one": lambda g: g.add_variable("new", 2**40),
        "too many states in all": lambda g: g.add_variables("new", 2**10, 2**24),
        "not a shape": lambda g: fg.grid_edges((3, 4)),
    }
)
def test_bad_variables(message, call):
    assert_refused(call, message)


@cases(
    {
        r"\(rain\): .* got nan at \[1\]": lambda g: g.add_factor(["rain"], [1, NAN]),
        r"\(rain\): .* got inf": lambda g: g.add_factor(["rain"], [1, INF]),
        r"\(rain\): .* got -1": lambda g: g.add_factor(["rain"], [1, -1]),
        "real numbers": lambda g: g.add_factor(["rain"], [1, 1j]),
        "masked": lambda g: g.add_factor(["rain"], np.ma.array([1, 2], mask=[0, 1])),
        "equal length": lambda g: g.add_factor(["rain", "wet"], [[1, 2], [3]]),
        r"shape \(2, 3\), got \(3, 2\)": lambda g: g.add_factor([0, 1], np.ones((3, 2))),
        r"shape \(2, 2\), got \(4,\)": lambda g: g.add_factor([0, 2], np.ones(4)),
        "finite or -inf, got nan": lambda g: fg.Table.from_log([0, NAN]),
        "at most 1e.100": lambda g: fg.Table.from_log([0, 1e308]),
        "weight must be finite": lambda g: g.add_factor([0], [1, 2], weight=1e308),
        "strength must be finite": lambda g: fg.Potts(INF),
        "cap must be": lambda g: fg.TruncatedLinear(1, NAN),
        "must be numbers": lambda g: fg.Potts(1).with_parameters([NAN]),
        "zeros infinite": lambda g: g.add_factor([0], [1, 0], weight=-1),
        "'rain' is twice": lambda g: g.add_factor(["rain", 0], SQUARE),
        "'wet' is twice": lambda g: g.add_factors([[0, 2], [2, 2]], SQUARE),
        "did you mean 'rain'": lambda g: g.add_factor(["rian"], [1, 1]),
        "index -1 is out": lambda g: g.add_factors(np.array([[0, 2], [0, -1]]), SQUARE),
        "index 3 is out": lambda g: g.add_factor([3], [1, 1]),
        "index or a name, got 0.0": lambda g: g.add_factors(np.zeros((1, 1)), [1, 1]),
        "index or a name, got False": lambda g: g.add_factor([False], [1, 1]),
        "its order gives": lambda g: g.add_factor({0, 2}, SQUARE),
        r"shape \(factors, arity\)": lambda g: g.add_factors([0, 2], [1, 1]),
        r"over \(rain, wind\)": lambda g: g.add_factors([[0, 2], [0, 1]], SQUARE),
        "is for 3 factors": lambda g: g.add_factors([[0], [2]], np.ones((3, 2))),
        r"have shape \(2,\)": lambda g: g.add_factors([[0], [2]], [1, 1], weight=[1, 2, 3]),
        "takes two variables": lambda g: g.add_factor([0], fg.Potts(1)),
        "call it": lambda g: g.add_factor([0, 2], fg.Parity),
        "lie within": lambda g: g.add_factor([0, 2], fg.SparseTable([[0, 2]], [1])),
        "states must not be negative": lambda g: fg.SparseTable([[0, -1]], [1]),
        "cannot be copied": lambda g: g.add_factor([0], locked()),
        "expected the labels": lambda g: g.add_factor([0], pd.Series({"No": 1, "Yes": 2})),
        "'rain' already has": lambda g: g.add_cpt("rain", [], [0.5, 0.5]),
        "'wet' already has": lambda g: g.copy().add_cpt("wet", [], [0.5, 0.5]),
        "given rain=no must sum": lambda g: g.copy(factors=False).add_cpt(2, 0, [[1, 1], [1, 0]]),
        "own groups": lambda g: g.with_potentials({garden().groups[0]: fg.Table([1, 1])}),
        "cannot be changed": lambda g: setattr(g.groups[0].potential, "parameters", np.zeros(2)),
    }
)
def test_bad_factors(message, call):
    assert_refused(call, message)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"rian": 0}, "did you mean 'rain'"),
        ({"rain": "Yes"}, "did you mean 'yes'"),
        ({"rain": "1"}, "unknown state of 'rain'"),
        ({"wet": True}, "index or a name, got True"),
        ({"rain": 1.0}, "index or a name, got 1.0"),
        ({"rain": -1}, "state -1 is out of range for variable 'rain'"),
        ({-1: 0}, "index -1 is out of range"),
        ((np.array([0, 1]), np.array([0, 3])), "state 3 is out of range for variable 'wind'"),
        ((np.array([0]), np.array([-1])), "state -1 is out of range"),
        ((np.array([0]), np.array([2**64 - 1], np.uint64)), "out of range"),
        (([0, 1], [0]), "a state for each variable"),
        ({"rain": 0, 0: 1}, "contradictory: it gives 'rain'"),
        ({"rain": "no", "wind": ">=20", "wet": "None"}, "impossible"),
        ([(0, 1), (1, 0)], "list of pairs"),
        (((0, 1), (1, 0)), "list of pairs"),
        ("model.evid", "must be a mapping"),
    ],
)
def test_bad_evidence(evidence, message):
    assert_refused(lambda graph: fg.infer(graph, evidence=evidence), message)


@pytest.mark.parametrize("algorithm", ["auto", "sum-product"])
@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("damping", 1),
        ("damping", -0.1),
        ("damping", NAN),
        ("tol", -1),
        ("max_iters", 0),
        ("max_iters", 2.5),
        ("seed", -1),
        ("time_limit", 0),
        ("memory_limit", "2G"),
        ("callback", 3),
        ("dtype", "int8"),
        ("task", "MAP"),
        ("schedule", "seral"),
        ("warm_start", 3),
        ("dampign", 0.5),
    ],
)
def test_bad_options(algorithm, option, value):
    assert_refused(lambda graph: fg.infer(graph, algorithm, **{option: value}), option)


@cases(
    {
        "did you mean 'sum-product'": lambda g: fg.infer(g, "sum_product"),
        "a name or an Algorithm": lambda g: fg.infer(g, {"rain": 0}),
        "expected a FactorGraph": lambda g: fg.infer("model.uai"),
        "index -1 is out": lambda g: fg.infer(g).marginal(-1),
        "no marginals": lambda g: fg.infer(g, task="map").marginal(0),
        "state -2 is out": lambda g: fg.infer_batch(g, evidence=([0], np.array([[-1], [-2]]))),
        "got nan": lambda g: fg.infer_batch(g, log_likelihood=([0], [[[0, NAN]]])),
        "listed twice": lambda g: fg.infer_batch(g, evidence=([0, 0], [[0, 1]])),
        "state -1 is out": lambda g: g.log_score(np.array([0, 0, -1])),
        "no state is given for 'wet'": lambda g: g.log_score({"rain": 0, "wind": 0}),
        "names of states": lambda g: fg.infer_cases(g, {"rain": ["no", ["yes"]]}),
        "both observed": lambda g: fg.infer_cases(g, {"rain": ["no"]}, evidence={"rain": 1}),
        "no cases": lambda g: fg.infer_cases(g, {"rain": []}),
        "contradictory": lambda g: fg.save_evidence({"rain": 0, 0: 1}, "never.evid", g),
        "expected a Result": lambda g: fg.save_result(g, "never.MAR"),
    }
)
def test_bad_calls(message, call):
    assert_refused(call, message)


def test_a_users_potential_that_gives_nan_is_named():
    graph = garden()
    graph.add_factor(["rain"], Listed(np.array([0, NAN])))
    with pytest.raises(fg.FgraphError, match=r"Listed\.log_values must be finite"):
        fg.infer(graph)


def test_pandas_labels_are_followed_whatever_their_order():
    graph = fg.FactorGraph()
    graph.add_variable("rain", pd.Series(["no", "yes", "no"]).unique())
    graph.add_variable("wet", 2)
    graph.add_cpt("rain", [], pd.Series(["yes"] * 3 + ["no"]).value_counts(normalize=True))
    graph.add_cpt("wet", "rain", pd.DataFrame({1: [0.8, 0.1], 0: [0.2, 0.9]}, ["yes", "no"]))
    np.testing.assert_allclose(joint(graph), [[0.225, 0.025], [0.15, 0.6]])
    assert graph.log_score(pd.Series({"wet": 0, "rain": 1})) == pytest.approx(np.log(0.15))
    batch = fg.infer_batch(graph, evidence=([0, 1], pd.DataFrame({"wet": [0], "rain": [1]})))
    assert batch.log_z == pytest.approx([np.log(0.15)])


def scribble(*arrays):
    """Change each array, unless it is read-only."""
    for array in arrays:
        if array.flags.writeable:
            array[...] = 1


@pytest.mark.parametrize("duplicate", [lambda g: g, copy.copy, copy.deepcopy, "pickle"])
def test_changing_an_array_changes_no_later_answer(duplicate):
    sizes, scopes, table, weights = np.array([2, 3, 2]), np.array([[0, 1, 2]]), WET.copy(), [2.0]
    logs, support, weights = np.log([0.8, 0.2]), np.array([[0], [2]]), np.array(weights)
    graph = fg.FactorGraph()
    indices = graph.add_variables("x", 3, sizes)
    graph.add_factors(scopes, table, weights)
    graph.add_factor([0], fg.Table.from_log(logs))
    graph.add_factor([2], Listed(logs))
    graph.add_factor([1], fg.SparseTable(support, [2, 3], floor=1))
    expected = np.einsum("abc,a,b,c->abc", WET**2, [0.8, 0.2], [2, 1, 3], [0.8, 0.2])
    scribble(sizes, scopes, table, weights, logs, support, indices, graph.sizes)
    graph = pickle.loads(pickle.dumps(graph)) if duplicate == "pickle" else duplicate(graph)

    weighted, *_, sparse = graph.groups
    scribble(graph.sizes, graph.variables, weighted.scopes, weighted.weights)
    scribble(weighted.potential.values, weighted.potential.parameters, sparse.potential.support)
    np.testing.assert_allclose(joint(graph), expected)


@pytest.mark.parametrize("algorithm", ["auto", "sum-product"])
def test_changing_evidence_or_an_answer_changes_no_later_answer(algorithm):
    graph, variables, states = garden(), np.array([2]), np.array([0])
    result = fg.infer(graph, algorithm, evidence=(variables, states))
    scribble(variables, states, result.marginal(0), result.marginal([0]), result.log_belief(0))
    scribble(result.joint_marginal([0, 1, 2]))
    expected = JOINT * [1, 0] / JOINT[..., 0].sum()
    for answer in (result, fg.infer(graph, algorithm, evidence={2: 0})):
        np.testing.assert_allclose(answer.marginal(0), expected.sum(axis=(1, 2)))
        np.testing.assert_allclose(answer.joint_marginal([0, 1, 2]), expected)


def test_a_copy_and_its_original_grow_apart():
    graph = garden()
    other = copy.copy(graph)
    other.add_cpt(other.add_variable("new", 2), [], [0.5, 0.5])
    assert (graph.n_variables, graph.n_factors) == (3, 3)
    graph.add_cpt(graph.add_variable("new", 3), [], [1, 0, 0])
    assert other.sizes.tolist() == [2, 3, 2, 2]


def test_a_wide_gate_is_a_conditional_table_without_being_written_out():
    graph = fg.FactorGraph()
    x = graph.add_variables("x", 41, 2)
    assert graph.add_cpt(x[-1], x[:-1], fg.NoisyOr(np.full(40, 0.5))).conditional


CAPPED = """
import resource
import numpy as np
import fgraph as fg

class Wide(fg.Potential):
    def log_values(self, states):
        return -1.0 * (states.sum(axis=-1) % 3)

def model(count, states, potential):
    graph = fg.FactorGraph()
    x = graph.add_variables("x", count, states)
    if potential:
        graph.add_factor(x, potential)
    return graph

resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
for call in [
    lambda: model(2**27, 2, None),
    lambda: fg.infer(model(2**6, 2**24, None)),
    lambda: fg.infer(model(40, 2, Wide())),
    lambda: fg.infer(model(2, 2**14, Wide()), "sum-product"),
    lambda: fg.save(model(40, 2, fg.Parity()), "never.uai"),
    lambda: fg.as_pairwise(model(28, 2, fg.Parity())),
]:
    try:
        print("done:", call())
    except fg.LimitError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_work_past_the_limits_is_refused_before_it_is_allocated(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", CAPPED], capture_output=True, text=True, cwd=tmp_path, timeout=120
    )
    assert run.returncode == 0, run.stderr
    assert ["the limit is" in line for line in run.stdout.splitlines()] == [True] * 6, run.stdout
