import numpy as np
import pytest

import fgraph as fg
from formats.samples import JOINT, garden, write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 0 1 5 2", {0: 1, 5: 2}),
        ("\ufeff2\r\n\t0 1\r\n\r\n5 2 # seen\r\n", {0: 1, 5: 2}),
        ("1\n2 0 1 5 2\n", {0: 1, 5: 2}),
        ("1\n1 0\n", {1: 0}),
        ("1\n1 1 0\n", {1: 0}),
        ("2\n0 0\n1 0\n", {0: 0, 1: 0}),
        ("2 3 1 3 1", {3: 1}),
        ("0\n", {}),
        ("1\n0\n", {}),
    ],
)
def test_both_layouts_are_read(tmp_path, text, expected):
    assert fg.load_evidence(write(tmp_path, "e.evid", text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends too soon"),
        ("2 0 1 5", "ends too soon: expected 2 pairs"),
        ("2 0 1 5 1\n9", "line 2: .* left over"),
        ("1 0 -1", "expected a state"),
        ("1 0.5 1", "expected a variable"),
        ("2\n3 0\n3 1", "line 3: the evidence is contradictory"),
        ("2\n1 0 0\n0\n", "2 samples"),
    ],
)
def test_bad_evidence_is_refused(tmp_path, text, message):
    with pytest.raises(fg.FgraphError, match=message):
        fg.load_evidence(write(tmp_path, "e.evid", text))


def test_one_of_several_samples_can_be_chosen(tmp_path):
    path = write(tmp_path, "e.evid", "2\n1 0 0\n2 1 1 2 0\n")
    assert fg.load_evidence(path, sample=1) == {1: 1, 2: 0}
    with pytest.raises(fg.FgraphError, match="from 0 to 1"):
        fg.load_evidence(path, sample=-1)


def test_evidence_is_saved_by_index(tmp_path):
    fg.save_evidence({"wind": ">=20", 0: 1}, tmp_path / "e.evid.gz", garden())
    assert fg.load_evidence(tmp_path / "e.evid.gz") == {1: 2, 0: 1}
    with pytest.raises(fg.FgraphError, match="without a graph"):
        fg.save_evidence({"wind": 2}, tmp_path / "e.evid")


def test_result_files_hold_log10_z_marginals_and_the_assignment(tmp_path):
    result = fg.infer(garden(), evidence={"wet": "None"})
    for name in ("r.PR", "r.mar"):
        fg.save_result(result, tmp_path / name)
    fg.save_result(fg.infer(garden(), task="map", evidence={"wet": 1}), tmp_path / "r.MAP")
    seen = JOINT[..., 1]
    assert float((tmp_path / "r.PR").read_text().split()[1]) == pytest.approx(np.log10(seen.sum()))
    assert fg.load_result(tmp_path / "r.PR").log_z == pytest.approx(np.log(seen.sum()))
    marginals = fg.load_result(tmp_path / "r.mar").marginals
    np.testing.assert_allclose(marginals[1], seen.sum(axis=0) / seen.sum())
    assert (tmp_path / "r.MAP").read_text() == "MAP\n3 1 0 1\n"
    with pytest.raises(fg.FgraphError, match="needs the task 'map'"):
        fg.save_result(result, tmp_path / "r.MAP")


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("MPE\n1\n2 1 0\n", [1, 0]),
        ("MAP\n2 0 0\n-BEGIN-\n2 1 0\n", [1, 0]),
        ("MAP\n1\n0\n", [0]),
        ("MAP\n1\n1 0\n", [0]),
    ],
)
def test_older_and_anytime_result_files_are_read(tmp_path, text, states):
    assert fg.load_result(write(tmp_path, "r.MAP", text)).states.tolist() == states
