import gzip
import re

import numpy as np
import pytest

import fgraph as fg
from formats.samples import BIF, FG, JOINT, MODELS, UAI, XMLBIF, joint, write

SAVINGS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", " \n\n"),
    "no last newline": str.rstrip,
    "exponents": lambda text: text.replace("0.25", "2.5E-1").replace("0.75", "+.075e+1"),
    "upper": lambda text: re.sub("table|type|discrete|variable|probability", _upper, text),
    "lower": lambda text: re.sub("BAYES|TABLE|VARIABLE|GIVEN", _lower, text),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def _upper(match):
    return match[0].upper()


def _lower(match):
    return match[0].lower()


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", MODELS)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, name, saving):
    path = write(tmp_path, name.upper() + ".GZ" * (saving == "gzip"), SAVINGS[saving](MODELS[name]))
    graph = fg.load(path)
    np.testing.assert_allclose(joint(graph), JOINT)
    if name.endswith((".bif", ".xml")):
        assert graph.names == ["rain", "wind", "wet"]
        assert graph.state_names("wind") == ["<5", "5-20", ">=20"]
    else:
        assert graph.names == ["0", "1", "2"]


def test_bif_names_may_have_spaces_and_accents_without_quotes(tmp_path):
    text = BIF.replace("rain", "pluie d'été").replace("yes", "très forte (>1)")
    graph = fg.load(write(tmp_path, "é.bif", text))
    assert graph.state_names("pluie d'été") == ["no", "très forte (>1)"]
    np.testing.assert_allclose(joint(graph), JOINT)


def test_a_default_row_fills_in_for_missing_ones(tmp_path):
    text = BIF.replace("(no, 5-20)", "default")
    np.testing.assert_allclose(joint(fg.load(write(tmp_path, "m.bif", text))), JOINT)


def test_rounded_rows_are_kept_as_written(tmp_path):
    graph = fg.load(write(tmp_path, "m.bif", BIF.replace("0.5, 0.3, 0.2", "0.33, 0.33, 0.33")))
    assert joint(graph).sum() == pytest.approx(0.99)


def test_libdai_labels_may_leave_gaps(tmp_path):
    graph = fg.load(write(tmp_path, "m.fg", "1\n\n2\n70 5\n2 3\n1\n3 4.0\n"))
    assert graph.names == ["5", "70"]
    np.testing.assert_allclose(joint(graph), [[0, 0], [0, 4], [0, 0]])


def test_uai_allows_comments_constants_and_unused_variables(tmp_path):
    graph = fg.load(write(tmp_path, "m.uai", "# a\nMARKOV 2 1 2 # b\n2 0 1 0\n1 3\n1 5"))
    np.testing.assert_allclose(joint(graph), [[15, 15]])


def test_a_long_file_is_read_across_chunks_and_errors_keep_their_line(tmp_path):
    values = np.random.default_rng(0).random(60_000)
    text = "MARKOV\n1\n60000\n1\n1 0\n60000\n" + "\n".join(map(repr, values.tolist()))
    (group,) = fg.load(write(tmp_path, "m.uai", text)).groups
    assert np.array_equal(group.potential.values.ravel(), values)
    for wrong in ("-1", "x"):
        with pytest.raises(fg.FgraphError, match="line 50007: expected"):
            fg.load(write(tmp_path, "m.uai", text.replace(repr(values[50_000].item()), wrong)))


CYCLE = BIF.replace("( rain )", "( rain | wet )").replace("table 0.8", "default 0.8")
FAULTS = [
    ("m.uai", UAI.replace("BAYES", "BAYS"), "line 1: expected MARKOV or BAYES, got 'BAYS'"),
    ("m.uai", UAI.replace("2 3 2", "2 0 2"), "line 3: expected a number of states"),
    ("m.uai", UAI.replace("3 0 1 2", "3 0 1 3"), "line 7: expected a variable .* 0 to 2., got 3"),
    ("m.uai", UAI.replace("3 0 1 2", "3 0 -1 2"), "line 7: expected a variable"),
    ("m.uai", UAI.replace("3 0 1 2", "3 0 1 0"), "line 7: factor 2 has variable 0 twice"),
    ("m.uai", UAI.replace("\n12\n", "\n11\n"), "line 13: expected 12, the length of factor 2"),
    ("m.uai", UAI.replace("0.7 ", "nan "), "line 14: expected a table entry .* got nan"),
    ("m.uai", UAI.replace("0.7 ", "1e999 "), "line 14: expected a table entry .* got inf"),
    ("m.uai", UAI.replace("0.7 ", "-0.7 "), "line 14: expected a table entry"),
    ("m.uai", UAI.replace("0.7 ", "0,7 "), "line 14: expected a number, got '0,7'"),
    ("m.uai", UAI.replace("0.7 ", "7e-400 "), "line 14: 7e-400 is too small"),
    ("m.uai", UAI[:-6], "line 15: the file ends too soon: expected all of factor 2"),
    ("m.uai", UAI + "\n7", "line 17: expected the file to end .* 1 left over"),
    ("m.uai", UAI.encode("utf-16"), "line 1: this is not UTF-8"),
    ("m.uai.gz", gzip.compress(UAI.encode())[:-9], "damaged or cut short"),
    ("m.fg", FG.replace("2 3 2", "2 4 2"), "line 21: expected the number of states that"),
    ("m.fg", FG.replace("11 0.75", "12 0.75"), "line 33: expected an entry's index"),
    ("m.fg", FG.replace("11 0.75", "10 0.75"), "line 33: expected an index that .* not yet"),
    ("m.fg", FG[:-8], "line 32: the file ends too soon"),
    ("m.fg", '# fgraph names: {"a": 2}\n' + FG, "line 1: the names in this comment are wrong"),
    ("m.bif", BIF.replace("[ 3 ]", "[ 4 ]"), "line 6: 'wind' declares 4 states, and lists 3"),
    ("m.bif", BIF.replace("variable wind", "variable rain"), "line 6: .* already a variable"),
    ("m.bif", BIF.replace("| rain", "| rian"), "line 18: unknown variable .* mean 'rain'"),
    ("m.bif", BIF.replace("rain, wind", "rain, rain"), "line 18: 'rain' is twice"),
    ("m.bif", BIF.replace("(yes, <5)", "(yess, <5)"), "line 20: unknown state .* mean 'yes'"),
    ("m.bif", BIF.replace("(yes, <5)", "(no, <5)"), "line 20: the row .no, <5. is given twice"),
    ("m.bif", BIF.replace("  (yes, <5) 0.2, 0.8;\n", ""), "line 18: .* lack the row .yes, <5."),
    ("m.bif", BIF.replace("0.4, 0.6", "0.4"), "line 22: expected 2 probabilities, got 1"),
    ("m.bif", BIF.replace("0.4, 0.6", "0.4, 0.5"), "'wet' given rain=yes, wind=5-20 must sum"),
    ("m.bif", BIF.replace("0.4, 0.6", "1.4, -0.4"), "not be negative"),
    ("m.bif", BIF.replace("1.0, 0.0", "1, 1e-330"), "line 23: 1e-330 is too small"),
    ("m.bif", BIF.replace("0.75;", "0.75"), "line 24: expected ';'"),
    ("m.bif", BIF[:-3], "line 18: expected a whole"),
    ("m.bif", BIF.partition("probability ( wet")[0], "line 9: 'wet' has no table"),
    ("m.bif", CYCLE, "cycle: rain -> wet -> rain"),
    ("m.xml", XMLBIF[:-9], "line 12: this is not well-formed XML"),
    ("m.xml", XMLBIF.replace(" 0.75", ""), "line 10: expected 12 probabilities, got 11"),
    ("m.xml", XMLBIF.replace("nature", "decision"), "line 4: .* got a decision variable"),
    ("m.xml", XMLBIF.replace("<FOR>wind</FOR>", ""), "line 9: expected one FOR"),
    ("m.xml", "<a>" * 100, "too many nested elements"),
    ("m.xml", "<svg/>", "expected a network"),
    ("m.txt", UAI, "cannot tell the format"),
]


@pytest.mark.parametrize(("name", "text", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_a_fault_is_named_with_its_file_and_line(tmp_path, name, text, message):
    with pytest.raises(fg.FgraphError, match=message) as caught:
        fg.load(write(tmp_path, name, text))
    assert name in str(caught.value)


def test_what_is_no_file_is_refused(tmp_path):
    (tmp_path / "folder.uai").mkdir()
    for path in (tmp_path / "missing.uai", tmp_path / "folder.uai", 3, None):
        with pytest.raises(fg.FgraphError):
            fg.load(path)


def test_a_plug_in_adds_a_format(tmp_path):
    def read(data):
        graph = fg.FactorGraph()
        if not data.isdigit():
            raise fg.FormatError("expected a count", 1)
        graph.add_variables(None, int(data), 2)
        return graph

    class Plugin:
        @fg.hookimpl
        def fgraph_formats(self):
            return {"count": fg.Format((".n",), read)}

    fg.registry.installed().register(Plugin(), "counting")
    try:
        assert fg.load(write(tmp_path, "a.n.gz", gzip.compress(b"4"))).n_variables == 4
        with pytest.raises(fg.FgraphError, match=r"b\.n, line 1: expected a count"):
            fg.load(write(tmp_path, "b.n", "x"))
        with pytest.raises(fg.FgraphError, match="can only be read"):
            fg.save(fg.FactorGraph(), tmp_path / "c.n")
    finally:
        fg.registry.installed().unregister("counting")
