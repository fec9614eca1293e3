"""Draw symmetries and belief maps over an image."""

from collections.abc import Sequence

import cv2
import numpy as np

from fgraph_images import ImageSource, read_image
from fgraph_symmetry.canvas import AREA, resize
from fgraph_symmetry.options import require_number
from fgraph_symmetry.symmetry import Symmetry

_SIDES = (640, 1600)  # a picture's longer side is brought within these
_SHOWN = 6
_COLOURS = (
    (0, 210, 255),
    (255, 60, 200),
    (255, 215, 0),
    (80, 235, 80),
    (255, 120, 20),
    (165, 130, 255),
)


def draw_symmetries(image: ImageSource, symmetries: Sequence[Symmetry]) -> np.ndarray:
    """Return an RGB picture with a panel for each of the six best symmetries.

    A panel shows the region and its mate at full brightness, with a reflection's axis, or an
    arrow from the region to its mate. With no symmetries, the picture is the image.
    """
    pixels = read_image(image)
    shown = symmetries[:_SHOWN]
    columns = len(shown) if len(shown) <= 3 else (len(shown) + 1) // 2
    side = max(pixels.shape[:2])
    scale = np.clip(side, _SIDES[0], max(_SIDES[0], _SIDES[1] // max(columns, 1))) / side
    photo = resize(pixels, scale)
    panels = [
        _panel(photo, scale, symmetry, rank, _COLOURS[rank - 1])
        for rank, symmetry in enumerate(shown, 1)
    ]
    if len(panels) <= 1:
        return panels[0] if panels else photo
    panels += [np.full_like(photo, 255)] * (-len(panels) % columns)
    panels = [np.pad(panel, [(2, 2), (2, 2), (0, 0)], constant_values=255) for panel in panels]
    return np.vstack([np.hstack(panels[i : i + columns]) for i in range(0, len(panels), columns)])


def draw_beliefs(
    image: ImageSource,
    beliefs: np.ndarray,
    query: tuple[float, float] | None = None,
    gamma: float | None = None,
) -> np.ndarray:
    """Return an RGB picture of a belief map as the saturation of blue, over the faded image.

    As in the thesis's chapter 6, beliefs are stretched from their least to their greatest, or
    raised to the power 1 / `gamma`. A red ring marks the `query` point.
    """
    pixels = read_image(image)
    if gamma is not None:
        saturation = beliefs ** (1 / require_number("gamma", gamma, 0, exclusive=True))
    elif np.ptp(beliefs) > 1e-4 * beliefs.max():
        saturation = (beliefs - beliefs.min()) / np.ptp(beliefs)
    else:  # equal but for rounding
        saturation = np.sign(beliefs)
    side = max(pixels.shape[:2])
    scale = np.clip(side, *_SIDES) / side
    grey = cv2.cvtColor(resize(pixels, scale), cv2.COLOR_RGB2GRAY)[..., None]
    blue = cv2.resize(saturation.astype(np.float32), grey.shape[1::-1])[..., None].clip(0, 1)
    picture = ((1 - blue) * (165 + grey * 0.353) + blue * (0, 0, 255)).astype(np.uint8)
    if query is not None:
        cv2.circle(
            picture, _pixel(np.add(query, 0.5) * scale - 0.5), 7, (230, 0, 0), 2, cv2.LINE_AA
        )
    return picture


def _panel(
    photo: np.ndarray, scale: float, symmetry: Symmetry, rank: int, colour: tuple[int, int, int]
) -> np.ndarray:
    points, mates = ((p + 0.5) * scale - 0.5 for p in (symmetry.points, symmetry.mates))
    region = _region(photo.shape[:2], np.concatenate([points, mates]))
    panel = np.where(region[..., None] > 0, photo, photo // 3 + 20)
    outline, _ = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(panel, outline, -1, colour, 1, cv2.LINE_AA)
    middle = np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()
    start, end = points[middle], mates[middle]
    for ink, width in (((0, 0, 0), 6), (colour, 3)):
        if symmetry.axis is not None:
            first, last = map(_pixel, (symmetry.axis.reshape(2, 2) + 0.5) * scale - 0.5)
            cv2.line(panel, first, last, ink, width, cv2.LINE_AA)
            continue
        path = _path(symmetry, start, end, scale, max(photo.shape))
        cv2.polylines(panel, [path.round().astype(np.int32)], False, ink, width, cv2.LINE_AA)
        heading = (path[-1] - path[-2]) / np.linalg.norm(path[-1] - path[-2])
        cv2.arrowedLine(
            panel, _pixel(end - 10 * heading), _pixel(end), ink, width, cv2.LINE_AA, tipLength=1
        )
    angle = f" by {abs(symmetry.angle):.0f} degrees" * (symmetry.kind == "rotation")
    caption = f"{rank}. {symmetry.kind}{angle}, score {symmetry.score:.0f}"
    (length, _), _ = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 1)
    panel[:28, : length + 14] = 0
    cv2.putText(panel, caption, (7, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)
    return panel


def _region(shape: tuple[int, ...], points: np.ndarray) -> np.ndarray:
    """Return a mask of where points lie thickly enough, with small gaps closed."""
    reach = 7 * np.sqrt(shape[0] * shape[1] / AREA)
    limits = [(-0.5, side - 0.5) for side in shape]
    counts = np.histogram2d(points[:, 1], points[:, 0], shape, limits)[0].astype(np.float32)
    density = cv2.GaussianBlur(counts, (0, 0), reach)
    return (density > 0.8 / (2 * np.pi * reach**2)).astype(np.uint8)


def _path(
    symmetry: Symmetry, start: np.ndarray, end: np.ndarray, scale: float, size: int
) -> np.ndarray:
    """Return the way from a point to its mate: an arc, if it turns about a centre among them."""
    if symmetry.centre is not None:
        centre = complex(*((symmetry.centre + 0.5) * scale - 0.5))
        first, last = complex(*start) - centre, complex(*end) - centre
        if 0 < abs(first) < size / 4:
            arc = centre + first * (last / first) ** np.linspace(0, 1, 32)
            return np.stack([arc.real, arc.imag], axis=1)
    return np.array([start, end])


def _pixel(point: np.ndarray) -> tuple[int, int]:
    return round(float(point[0])), round(float(point[1]))
