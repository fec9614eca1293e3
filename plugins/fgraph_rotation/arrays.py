"""Array types, and the way that this package's kernels are compiled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import fgraph as fg

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Pixels = NDArray[np.uint8]

kernel = fg.jit(fastmath=True)  # no kernel here meets an infinity
