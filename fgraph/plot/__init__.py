"""Pictures of graphs and results. Each function draws on matplotlib axes, and returns them."""

from fgraph.plot.beliefs import marginal_map, marginals
from fgraph.plot.history import bounds, convergence
from fgraph.plot.structure import graph

__all__ = ["bounds", "convergence", "graph", "marginal_map", "marginals"]
