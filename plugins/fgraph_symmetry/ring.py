"""The thesis's compatibility (4.3), whose support is a ring on the lattice of labels."""

from typing import Any

import numpy as np
from scipy import signal

import fgraph as fg
from fgraph import simd
from fgraph_symmetry.options import require_integer, require_number

NEGLIGIBLE = 1e-30  # the thesis takes smaller compatibilities as zero

_HEADER = 4  # rows, columns, reach and floor come first in the parameters
_STRETCH = 2048  # labels filtered at a time, to stay in the nearest cache


def compatibility(length: Any, distance: float, sigma: float, rho: float) -> np.ndarray:
    """Return ψ for labels `length` apart, on nodes `distance` apart."""
    gaussian = np.exp(-(((length - distance) / sigma) ** 2))
    return np.maximum(np.where(gaussian < NEGLIGIBLE, 0, gaussian), rho**2)


def ring_reach(distance: float, sigma: float, rho: float) -> int:
    """Return the longest step along an axis at which ψ can be above its floor."""
    return int(distance + sigma * np.sqrt(-np.log(max(rho**2, NEGLIGIBLE))))


class Ring(fg.Potential):
    """ψ(a, b) = max(exp(−(‖a − b‖ − distance)² / σ²), ρ²), for labels on a lattice, row by row.

    A message is the floor ρ² times a total, plus a filter over the ring where ψ is above it.

    Parameters
    ----------
    shape : (rows, columns)
    distance, sigma : float
        In steps of the lattice.
    rho : float in [0, 1]
    scaled : bool
        Multiply ψ by α(a) α(b), so that every label has the same total over its partners, and
        labels near the boundary are at no disadvantage (Sinkhorn's form of the thesis's 4.4.1.2).
    """

    def __init__(
        self,
        shape: tuple[int, int],
        distance: float,
        sigma: float = 1.0,
        rho: float = 0.1,
        scaled: bool = False,
    ) -> None:
        if np.shape(shape) != (2,):
            raise fg.FgraphError(f"shape must be (rows, columns), got {shape!r}")
        rows, columns = (require_integer("each side of shape", side) for side in shape)
        require_number("distance", distance, 0)
        require_number("sigma", sigma, 0, exclusive=True)
        require_number("rho", rho, 0, 1)
        reach = min(ring_reach(distance, sigma, rho), max(rows, columns) - 1)
        self.work_size = 2 * (rows + 2 * reach + 1) * (columns + reach)
        fg.require_memory("a Ring", 64 * (self.work_size + reach**2))
        quadrant = compatibility(np.hypot(*np.indices((reach + 1,) * 2)), distance, sigma, rho)
        log_scale = np.zeros((rows, columns))
        if scaled:
            log_scale = _balance(log_scale.shape, quadrant, rho**2)
        header = [rows, columns, reach, rho**2]
        self.parameters = np.concatenate([header, quadrant.ravel(), log_scale.ravel()])

    def check(self, shape: tuple[int, ...]) -> None:
        labels = int(self.parameters[0] * self.parameters[1])
        if shape != (labels, labels):
            raise fg.FgraphError(f"this Ring joins two variables of {labels} states, not {shape}")

    def log_values(self, states: np.ndarray) -> np.ndarray:
        rows, columns, reach = self.parameters[:3].astype(int)
        dy, dx = (abs(axis[..., 0] - axis[..., 1]) for axis in np.divmod(states, columns))
        at = np.where(np.maximum(dy, dx) > reach, _HEADER - 1, _HEADER + dy * (reach + 1) + dx)
        log_scale = self.parameters[-rows * columns :]
        with np.errstate(divide="ignore"):
            return np.log(self.parameters[at]) + log_scale[states].sum(axis=-1)

    @staticmethod
    def message(
        out: np.ndarray,
        incoming: np.ndarray,
        slot: int,
        parameters: np.ndarray,
        weight: float,
        maximise: bool,
        work: np.ndarray,
    ) -> None:
        rows, columns, reach = int(parameters[0]), int(parameters[1]), int(parameters[2])
        quadrant = parameters[_HEADER : _HEADER + (reach + 1) ** 2]
        log_scale, source = parameters[_HEADER + len(quadrant) :], incoming[1 - slot]
        peak = out.dtype.type(-np.inf)
        for a in range(len(out)):
            out[a] = source[a] + weight * log_scale[a]
            peak = simd.maximum(peak, out[a])
        if peak == -np.inf:
            return
        # With a floor this high, nothing that underflows could have mattered.
        floor = parameters[_HEADER - 1]
        if not maximise and weight >= 0 and floor > 0 and floor**weight > 1e-20:
            _linear_sum(out, rows, columns, reach, quadrant, floor, weight, peak, work)
        else:
            _log_sum(out, rows, columns, reach, quadrant, floor, weight, peak, maximise, work)
        for a in range(len(out)):
            out[a] += peak + weight * log_scale[a]


def _balance(shape: tuple[int, ...], quadrant: np.ndarray, floor: float) -> np.ndarray:
    """Return log α, which is 0 for the best supported label."""
    excess = np.pad(quadrant - floor, (len(quadrant) - 1, 0), mode="reflect")
    scale = np.ones(shape)
    for _ in range(200):
        total = scale * (signal.fftconvolve(scale, excess, "same") + floor * scale.sum())
        total = np.where(total > 1e-9 * total.max(), total, 1)  # a label may have no partner
        scale /= np.sqrt(np.maximum(total, NEGLIGIBLE))
        if np.ptp(total) < 1e-9:
            break
    return np.log(scale / scale.min())


@fg.jit(fastmath={"contract", "reassoc", "nsz"})
def _linear_sum(
    values: np.ndarray,
    rows: int,
    columns: int,
    reach: int,
    quadrant: np.ndarray,
    floor: float,
    weight: float,
    peak: float,
    work: np.ndarray,
) -> None:
    """Replace log `values` with their log message, less `peak`, by sums of plain numbers."""
    # Rows lie end to end with zeros between them, so that a shift is one offset.
    real, width = values.dtype.type, columns + reach
    padded, sums = work[: len(work) // 2], work[len(work) // 2 :]
    first, total = reach * width + reach, real(0)
    padded[:] = 0
    for y in range(rows):
        logs, row = values[y * columns :], padded[first + y * width :]
        for x in range(columns):
            row[x] = simd.exp(simd.maximum(logs[x] - peak, real(-69)))  # denormals are slow
            total += row[x]
    sums[: rows * width] = total * real(floor**weight)

    for start in range(0, rows * width, _STRETCH):
        target, at = sums[start : min(start + _STRETCH, rows * width)], first + start
        for dy in range(reach + 1):
            for dx in range(dy + 1):
                value = quadrant[dy * (reach + 1) + dx]
                if value <= floor:
                    continue
                repeats = 8 if dy == 0 else 2 if dx in (0, dy) else 1
                excess = real((value**weight - floor**weight) / repeats)
                p, q, r, s = dy * width + dx, dy * width - dx, dx * width + dy, dx * width - dy
                a, b, c, d = padded[at + p :], padded[at - p :], padded[at + q :], padded[at - q :]
                e, f, g, h = padded[at + r :], padded[at - r :], padded[at + s :], padded[at - s :]
                for i in range(len(target)):
                    target[i] += excess * (a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i])

    for y in range(rows):
        logs, row = values[y * columns :], sums[y * width :]
        for x in range(columns):
            logs[x] = simd.log(row[x])


@fg.jit
def _log_sum(
    values: np.ndarray,
    rows: int,
    columns: int,
    reach: int,
    quadrant: np.ndarray,
    floor: float,
    weight: float,
    peak: float,
    maximise: bool,
    work: np.ndarray,
) -> None:
    """Do the same in logs, for maxima or a floor near zero: find each largest term, then sum."""
    real, count = values.dtype.type, len(values)
    best, sums = work[:count], work[count : 2 * count]
    total = real(0)
    for a in range(count):
        values[a] -= peak
        total += simd.exp(values[a])
    log_floor = real(weight * np.log(floor) if floor > 0 else -np.inf)
    best[:] = max(log_floor, real(-1e30))
    for summing in range(1 if maximise else 2):
        for a in range(count * summing):
            sums[a] = total * simd.exp(log_floor - best[a])
        for dy in range(-min(reach, rows - 1), min(reach, rows - 1) + 1):
            for dx in range(-min(reach, columns - 1), min(reach, columns - 1) + 1):
                value = quadrant[abs(dy) * (reach + 1) + abs(dx)]
                if value <= floor:
                    continue
                log_value = real(weight * np.log(value))
                excess = real(1 - np.exp(log_floor - log_value))
                for y in range(max(0, -dy), min(rows, rows - dy)):
                    at = y * columns + max(0, -dx)
                    source, high, low = values[at + dy * columns + dx :], best[at:], sums[at:]
                    if summing:
                        for x in range(columns - abs(dx)):
                            low[x] += excess * simd.exp(source[x] + log_value - high[x])
                    else:
                        for x in range(columns - abs(dx)):
                            high[x] = simd.maximum(high[x], source[x] + log_value)
    for a in range(count):
        values[a] = best[a] if best[a] > real(-1e30) else -np.inf
        if not maximise:
            values[a] += simd.log(sums[a])
