"""Compare edgels: every node with every edgel, or with those where a transformation sends it.

Two descriptors with similarity s (their dot product, in some pose) are mates with a likelihood
proportional to (1 + ε − s)⁻⁶. This is the thesis's Gaussian (4.1) with its width integrated out,
so one rule serves clean copies and rough likenesses. Dividing by a node's total over all edgels
gives the probability of each being its mate: a common shape, such as a straight edge, says little.

Lengths here are in pixels of the edgels' own scale.
"""

import math

import numpy as np

import fgraph as fg
from fgraph_symmetry.edgels import BLOCK, FAST_MATH, PART, Edgels

CANDIDATES = 12  # mates kept for each node
LANES = 64  # nodes compared with an edgel at once, in vector registers

_EPSILON = np.float32(0.1)
_ONE = np.float32(1)
_SELF = np.float32(8)  # nearer than this, an edgel is the node itself
_NEAR = 100  # beyond this, far mates rank lower, so that a tiling offers its shortest steps
_SLACK, _TWIST = 2.0, 0.2  # how far a mate strays from its place, and from its direction
# The integral of the window (1 - r²/6)² over position and direction.
_WINDOW = 4 * math.pi * 6**1.5 * 8 / 105 * _SLACK**2 * _TWIST


@fg.jit(inline="always")
def _likelihood(similarity: float) -> float:
    ratio = _EPSILON / (_ONE + _EPSILON - similarity)
    square = ratio * ratio
    return square * square * square


@fg.jit(inline="always")
def _compare(code: np.ndarray, i: int, j: int, handedness: float) -> tuple[float, float]:
    """Return (a, b), for a similarity of a + b, or a − b after a half turn."""
    even = odd = odd_v = odd_u = np.float32(0)
    for k in range(PART):
        even += code[i, k] * code[j, k]
        odd += code[i, PART + k] * code[j, PART + k]
        odd_v += code[i, 2 * PART + k] * code[j, 2 * PART + k]
        odd_u += code[i, 3 * PART + k] * code[j, 3 * PART + k]
    return even + handedness * odd, odd_u + handedness * odd_v


@fg.jit(inline="always")
def _squared_distance(position: np.ndarray, i: int, j: int) -> float:
    dx, dy = position[i, 0] - position[j, 0], position[i, 1] - position[j, 1]
    return dx * dx + dy * dy


@fg.jit(fastmath=FAST_MATH)
def scan(
    edgels: Edgels, nodes: np.ndarray, cell: np.ndarray, cells: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compare up to `LANES` nodes with every edgel, given the `cell` that each edgel is in.

    Returns each node's total likelihood, and (cells, LANES) its best in each cell and whose it is.
    """
    code, position = edgels.code, edgels.position
    lanes = np.zeros((4 * PART + 2) * LANES, np.float32)
    for n in range(len(nodes)):
        for k in range(4 * PART):
            lanes[k * LANES + n] = code[nodes[n], k]
        for k in range(2):
            lanes[(4 * PART + k) * LANES + n] = position[nodes[n], k]
    total = np.zeros(LANES, np.float32)
    best, owner = np.zeros((cells, LANES), np.float32), np.zeros((cells, LANES), np.int32)
    row = np.empty(LANES, np.float32)
    for j in range(len(code)):
        for n in range(LANES):
            even = odd = odd_v = odd_u = np.float32(0)
            for k in range(PART):
                even += lanes[k * LANES + n] * code[j, k]
                odd += lanes[(PART + k) * LANES + n] * code[j, PART + k]
                odd_v += lanes[(2 * PART + k) * LANES + n] * code[j, 2 * PART + k]
                odd_u += lanes[(3 * PART + k) * LANES + n] * code[j, 3 * PART + k]
            direct = _likelihood(even + odd + abs(odd_u + odd_v))
            mirrored = _likelihood(even - odd + abs(odd_u - odd_v))
            dx = lanes[4 * PART * LANES + n] - position[j, 0]
            dy = lanes[(4 * PART + 1) * LANES + n] - position[j, 1]
            other = np.float32(dx * dx + dy * dy > _SELF * _SELF)
            total[n] += other * (direct + mirrored)
            row[n] = other * max(direct, mirrored)
        c = np.uint64(cell[j])
        for n in range(LANES):
            owner[c, n] = np.int32(j) if row[n] > best[c, n] else owner[c, n]
            best[c, n] = max(row[n], best[c, n])
    return total, best, owner


@fg.jit(fastmath=FAST_MATH)
def shortlist(
    edgels: Edgels, nodes: np.ndarray, best: np.ndarray, owner: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pick each node's candidates from `scan`'s cells.

    Returns (nodes, CANDIDATES) arrays: the edgel, its likelihood (0 for an unused place), and its
    pose, with bit 0 for a half turn and bit 1 for a mirror.
    """
    shape, position = (len(nodes), CANDIDATES), edgels.position
    mate, pose = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    likelihood = np.zeros(shape, np.float32)
    queue, ranks = np.zeros(2 * CANDIDATES, np.int64), np.zeros(2 * CANDIDATES)
    for n, i in enumerate(nodes):
        ranks[:] = 0
        for c in range(len(best)):
            if best[c, n] <= ranks[-1] * _NEAR:
                continue
            rank = best[c, n] / (_NEAR + math.sqrt(_squared_distance(position, i, owner[c, n])))
            at = len(queue) - 1
            if rank > ranks[at]:
                while at > 0 and rank > ranks[at - 1]:
                    queue[at], ranks[at] = queue[at - 1], ranks[at - 1]
                    at -= 1
                queue[at], ranks[at] = c, rank
        count = 0
        for at in range(len(queue)):
            j, fresh = owner[queue[at], n], ranks[at] > 0
            for earlier in range(count):  # one peak can straddle two cells
                fresh &= _squared_distance(position, j, mate[n, earlier]) > 36
            for mirrored in range(2):
                fixed, turned = _compare(edgels.code, i, j, np.float32(1 - 2 * mirrored))
                value = _likelihood(fixed + abs(turned))
                if fresh and count < CANDIDATES and value > 0.3 * best[queue[at], n]:
                    mate[n, count], likelihood[n, count] = j, value
                    pose[n, count] = 2 * mirrored + (turned < 0)
                    count += 1
    return mate, likelihood, pose


@fg.jit(fastmath=FAST_MATH)
def probe(edgels: Edgels, nodes: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Look for each node's mate where `matrix` sends it.

    Each row of `out` gets the mate's x and y, and the likelihood there per unit of position and
    direction. That is -1 where nothing can be said: off the image, or on the node itself.
    """
    position, normal, grid = edgels.position, edgels.normal, edgels.grid
    a, b, c, d = matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]
    handedness = np.float32(1 if a * d > b * c else -1)
    for n, i in enumerate(nodes):
        px, py = position[i, 0], position[i, 1]
        x, y = a * px + b * py + matrix[0, 2], c * px + d * py + matrix[1, 2]
        out[n, 0], out[n, 1], out[n, 2] = x, y, -1
        on_grid = 0 <= x < BLOCK * grid.shape[1] - 1 and 0 <= y < BLOCK * grid.shape[0] - 1
        if not on_grid or (x - px) ** 2 + (y - py) ** 2 < _SELF**2:
            continue
        nx, ny = d * normal[i, 0] - c * normal[i, 1], a * normal[i, 1] - b * normal[i, 0]
        length = handedness * math.sqrt(nx * nx + ny * ny)
        nx, ny = nx / length, ny / length
        column, row = int((x + 0.5) / BLOCK), int((y + 0.5) / BLOCK)
        total = mean_x = mean_y = 0.0
        for r in range(max(row - 2, 0), min(row + 3, grid.shape[0])):
            for k in range(max(column - 2, 0), min(column + 3, grid.shape[1])):
                j = grid[r, k]
                if j < 0:
                    continue
                cos = nx * normal[j, 0] + ny * normal[j, 1]
                stray = ((position[j, 0] - x) ** 2 + (position[j, 1] - y) ** 2) / _SLACK**2
                window = 1 - (stray + (1 - cos * cos) / _TWIST**2) / 6
                if window <= 0 or _squared_distance(position, i, j) <= _SELF**2:
                    continue
                fixed, turned = _compare(edgels.code, i, j, handedness)
                value = window * window * _likelihood(fixed + (turned if cos > 0 else -turned))
                total += value
                mean_x += value * position[j, 0]
                mean_y += value * position[j, 1]
        out[n, 2] = total / _WINDOW
        if total > 0:
            out[n, 0], out[n, 1] = mean_x / total, mean_y / total
