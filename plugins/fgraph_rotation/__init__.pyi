from .centre import Centre as Centre
from .detection import Detection as Detection
from .detection import build_graph as build_graph
from .detection import detect as detect
from .potentials import Containment as Containment
from .potentials import Rivalry as Rivalry
from .potentials import Support as Support
