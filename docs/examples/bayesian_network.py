"""Diagnose a car that will not start, and see one cause explain another away."""

import matplotlib.pyplot as plt

import fgraph as fg

graph = fg.FactorGraph()
for name in ["cold", "flat battery", "no fuel", "bad starter", "dim lights", "won't start"]:
    graph.add_variable(name, ["no", "yes"])
graph.add_cpt("cold", [], [0.7, 0.3])
graph.add_cpt("no fuel", [], [0.98, 0.02])
graph.add_cpt("bad starter", [], [0.99, 0.01])
graph.add_cpt("flat battery", ["cold"], [[0.99, 0.01], [0.92, 0.08]])  # a row for each parent state
graph.add_cpt("dim lights", ["flat battery"], [[0.97, 0.03], [0.1, 0.9]])
causes = ["flat battery", "no fuel", "bad starter"]
graph.add_cpt("won't start", causes, fg.NoisyOr([0.9, 1.0, 0.8], leak=0.005))

cases = {"won't start": [None, "yes", "yes", "yes"], "dim lights": [None, None, "yes", "no"]}
print(fg.infer_cases(graph, cases, query=causes))

evidence = {"won't start": "yes", "dim lights": "yes"}
results = {
    "won't start": fg.infer(graph, evidence={"won't start": "yes"}),
    "and dim lights": fg.infer(graph, evidence=evidence),
}
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
fg.plot.graph(graph, evidence=evidence, ax=left)
fg.plot.marginals(results, causes, ax=right)
figure.savefig("bayesian_network.png")
