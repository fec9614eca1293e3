"""Damaged and oversized files: each one loads, or raises the library's own error."""

import gzip
import re
import subprocess
import sys
import warnings
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fgraph as fg
from fgraph.formats.observations import read_cases
from formats.samples import MODELS, garden, write

READERS = {name: (text, fg.load) for name, text in MODELS.items()} | {
    "named.fg": ('# fgraph names: {"a":["x","y"]}\n1\n\n1\n0\n2\n1\n0 1.5\n', fg.load),
    "e.evid": ("1\n2 0 1 5 2\n", fg.load_evidence),
    "r.MAR": ("MAR\n2 2 0.5 0.5 1 1\n", fg.load_result),
    "r.PR": ("PR\n-3.5\n", fg.load_result),
    "c.csv": ('title\nrain,wind\nno,"<5"\n,5-20\n', lambda path: read_cases(garden(), path)),
}
ODDITIES = st.sampled_from(
    [
        *b"-1 0 1 2 33 1.5 nan inf 1e999 1e-999 99999999999999999999 4000000000 &x; <a> </".split(),
        *(bytes([byte]) for byte in b'(){}[];,|"#/*\\\0\n\r\x0c\x1c\xff'),
        "\u2028".encode(),
        "٣".encode(),
        b"",
    ]
)


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=150, deadline=None, derandomize=True)
@given(data=st.data())
def test_every_mutant_loads_or_is_refused(tmp_path_factory, name, data):
    text, read = READERS[name]
    tokens = re.findall(rb"[\w.]+|\s+|.", text.encode())
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(tokens)))
        length = data.draw(st.sampled_from([0, 1, 1, 1, 2, 1000]))
        tokens[at : at + length] = [data.draw(ODDITIES | st.sampled_from(tokens))]
    path = write(tmp_path_factory.getbasetemp(), name, b"".join(tokens))
    with suppress(fg.FgraphError), warnings.catch_warnings(action="error", category=RuntimeWarning):
        warnings.simplefilter("ignore", UserWarning)
        assert read(path) is not None


CAPPED = """
import resource, sys
import fgraph as fg
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
for path in sys.argv[1:]:
    try:
        fg.load(path)
        print("loaded")
    except fg.FgraphError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_small_files_that_declare_huge_models_are_refused_under_a_memory_cap(tmp_path):
    states = ", ".join(f"s{i}" for i in range(128))
    wide = "".join(f"variable {v} {{ type discrete [128] {{ {states} }}; }}\n" for v in "abcd")
    laughs = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
    files = {
        "table.uai": ("MARKOV 2 1048576 1048576 1 2 0 1 1099511627776 1", "the limit is"),
        "states.uai": ("MARKOV 1 1099511627776 0", "a number of states"),
        "variables.uai": ("MARKOV 100000000 2", "ends too soon"),
        "factors.uai": ("MARKOV 1 2 2000000000 1 0", "ends too soon"),
        "table.fg": ("1 2 0 1 1048576 1048576 0", "the limit is"),
        "sparse.fg": ("1 2 0 1 16384 16384 0", "of memory"),
        "default.bif": (wide + "probability (a | b, c, d) { default 1; }", "of memory"),
        "laughs.xml": (f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><a>&e9;</a>', "entity"),
        "bomb.uai.gz": (gzip.compress(b" " * 2**22) * 1024, "the limit is"),
    }
    paths = [write(tmp_path, name, text) for name, (text, _) in files.items()]
    run = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for line, (_, expected) in zip(run.stdout.splitlines(), files.values(), strict=True):
        assert expected in line
