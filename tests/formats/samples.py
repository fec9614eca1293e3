"""One small network, written out in each format, and an oracle for it."""

import itertools

import numpy as np

import fgraph as fg

RAIN = np.array([0.8, 0.2])
WIND = np.array([0.5, 0.3, 0.2])
WET = np.array([[[0.9, 0.1], [0.7, 0.3], [1.0, 0.0]], [[0.2, 0.8], [0.4, 0.6], [0.25, 0.75]]])
JOINT = RAIN[:, None, None] * WIND[None, :, None] * WET

UAI = """BAYES
3
2 3 2
3
1 0
1 1
3 0 1 2

2
0.8 0.2
3
0.5 0.3 0.2
12
0.9 0.1 0.7 0.3 1.0 0.0
0.2 0.8 0.4 0.6 0.25 0.75
"""

BIF = """network garden {
}
variable rain {
  type discrete [ 2 ] { no, yes };
}
variable wind {
  type discrete [ 3 ] { <5, 5-20, >=20 };
}
variable wet {
  type discrete [ 2 ] { TRUE, None };
}
probability ( rain ) {
  table 0.8, 0.2;
}
probability ( wind ) {
  table 0.5, 0.3, 0.2;
}
probability ( wet | rain, wind ) {
  (no, <5) 0.9, 0.1;
  (yes, <5) 0.2, 0.8;
  (no, 5-20) 0.7, 0.3;
  (yes, 5-20) 0.4, 0.6;
  (no, >=20) 1.0, 0.0;
  (yes, >=20) 0.25, 0.75;
}
"""

JAVABAYES = """// A comment with "a quote
network "the garden" { property see http://example.org/a;
}
/* Flat tables:
   the child changes slowest. */
variable "rain" { type discrete[2] { "no" "yes" }; property "position = {1; 2}" ; }
variable "wind" { type discrete[3] { "<5" "5-20" ">=20" }; }
variable "wet" { type discrete[2] { "TRUE" "None" }; }
probability ( "rain" ) { table 0.8 0.2 ; }
probability ( "wind" ) { default 0.5 0.3 0.2 ; }
probability ( "wet" "rain" "wind" ) { // 12 values
  table 0.9 0.7 1.0 0.2 0.4 0.25 0.1 0.3 0.0 0.8 0.6 0.75 ;
}
"""

XMLBIF = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3"><NETWORK><NAME>garden</NAME>
<VARIABLE TYPE="nature"><NAME>rain</NAME><OUTCOME>no</OUTCOME><OUTCOME>yes</OUTCOME></VARIABLE>
<VARIABLE><NAME> wind </NAME>
  <OUTCOME>&lt;5</OUTCOME><OUTCOME>5-20</OUTCOME><OUTCOME>>=20</OUTCOME></VARIABLE>
<VARIABLE><NAME>wet</NAME><OUTCOME>TRUE</OUTCOME><OUTCOME>None</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.8 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>wind</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>wind</GIVEN>
<TABLE>0.9 0.1 0.7 0.3 1.0 0.0 <!-- rain --> 0.2 0.8 0.4 0.6 0.25 0.75</TABLE></DEFINITION>
</NETWORK></BIF>
"""

FG = """# The first variable changes fastest, and zeros may be left out.
3

1
0
2
2
0 0.8
1 0.2

1
1
3
3
2 0.2
0 0.5
1 0.3

3
2 1 0
2 3 2
11
0 0.9
1 0.1
2 0.7
3 0.3
4 1.0
6 0.2
7 0.8
8 0.4
9 0.6
10 0.25
11 0.75
"""

MODELS = {"m.uai": UAI, "m.bif": BIF, "java.bif": JAVABAYES, "m.xml": XMLBIF, "m.fg": FG}


def write(folder, name, text=None):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    content = MODELS[name] if text is None else text
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def garden():
    graph = fg.FactorGraph()
    graph.add_variable("rain", ["no", "yes"])
    graph.add_variable("wind", ["<5", "5-20", ">=20"])
    graph.add_variable("wet", ["TRUE", "None"])
    graph.add_cpt("rain", [], RAIN)
    graph.add_cpt("wind", [], WIND)
    graph.add_cpt("wet", ["rain", "wind"], WET)
    return graph


def log_joint(graph):
    """Return the log weight of every assignment, with an axis for each variable."""
    states = np.array(list(itertools.product(*map(range, graph.sizes))))
    return graph.log_score(states).reshape(graph.sizes)


def joint(graph):
    return np.exp(log_joint(graph))
