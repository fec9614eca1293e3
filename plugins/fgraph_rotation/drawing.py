"""Pictures of centres, of the strength map and of friezes."""

import cv2
import numpy as np

from fgraph_rotation.arrays import Floats, Pixels
from fgraph_rotation.centre import Centre
from fgraph_rotation.poses import project

_COLOURS = [(255, 214, 0), (0, 229, 255), (255, 64, 200), (118, 255, 3), (255, 128, 32)]
_DARK = (20, 20, 20)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_LABELLED = 120  # pixels: a label would hide a smaller image
_SUBPIXEL = 4  # bits
_FRIEZE_ROWS, _FRIEZE_COLUMNS, _CAPTION_ROWS = 160, 900, 26


def overlay(image: Pixels, centres: list[Centre]) -> Pixels:
    """Draw each centre, its supporting ellipse, a spoke for each repeat, and its rank and group."""
    picture = image.copy()
    size = max(max(image.shape[:2]) / 640, 0.8)
    labels = []
    for rank, centre in reversed(list(enumerate(centres, 1))):
        colour = _COLOURS[(rank - 1) % len(_COLOURS)]
        rim = project(centre.homography, 1, np.linspace(0, 2 * np.pi, 181))
        turns = np.linspace(0, 2 * np.pi, centre.order or 0, endpoint=False)
        spokes = project(centre.homography, np.array([0.25, 1]), turns[:, None])
        cross = np.add((centre.x, centre.y), 5 * size * np.array([[-1], [1]]) * np.eye(2)[:, None])
        _stroke(picture, list(spokes), colour, round(size))
        _stroke(picture, [rim, *cross], colour, round(1.6 * size))
        labels.append((f"{rank}: {_group_name(centre)}", rim[rim[:, 1].argmin()], colour))
    for label in labels if min(image.shape[:2]) >= _LABELLED else []:
        _label(picture, *label, size)
    return picture


def heat_map(image: Pixels, strength: Floats) -> Pixels:
    """Colour the strength, from black at zero to pale yellow at its highest."""
    shades = (255 * strength.clip(0) / max(strength.max(), 1e-6)).astype(np.uint8)
    colours = cv2.cvtColor(cv2.applyColorMap(shades, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    return np.asarray(cv2.addWeighted(colours, 0.85, image, 0.15, 0))


def friezes(image: Pixels, centres: list[Centre]) -> Pixels:
    """Unroll each centre's region: the angle runs to the right, and the radius upwards."""
    radii = np.linspace(1.1, 0, _FRIEZE_ROWS)[:, None]
    angles = np.linspace(0, 2 * np.pi, _FRIEZE_COLUMNS, endpoint=False)
    strips = []
    for centre in centres:
        # OpenCV remaps only images of under 32,768 pixels a side, so it is given a crop.
        points = project(centre.homography, radii, angles)
        corners = np.array([points.min(axis=(0, 1)), points.max(axis=(0, 1)) + 2])
        (left, top), (right, bottom) = corners.clip(0, np.subtract(image.shape[1::-1], 1)).astype(
            int
        )
        crop, points = image[top : bottom + 1, left : right + 1], points - (left, top)
        strips.append(_caption(f"{_group_name(centre)} at ({centre.x:.0f}, {centre.y:.0f})"))
        strips.append(cv2.remap(crop, *cv2.split(points.astype(np.float32)), cv2.INTER_LINEAR))
    return np.vstack(strips or [_caption("no centres")])


def _group_name(centre: Centre) -> str:
    return f"{centre.group} {centre.order}" if centre.order else centre.group


def _stroke(picture: Pixels, lines: list[Floats], colour: tuple[int, ...], width: int) -> None:
    fixed = [np.rint(line * 2**_SUBPIXEL).astype(np.int32) for line in lines]
    for ink, thickness in ((_DARK, 2 * width + 1), (colour, width)):
        cv2.polylines(picture, fixed, False, ink, thickness, cv2.LINE_AA, _SUBPIXEL)


def _label(picture: Pixels, text: str, above: Floats, colour: tuple[int, ...], size: float) -> None:
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.45 * size, round(size))
    pad = round(4 * size)
    box = np.array([width, height]) + 2 * pad
    corner = np.minimum(above - box * (0.5, 1.15), picture.shape[1::-1] - box).clip(0).astype(int)
    cv2.rectangle(picture, (*corner.tolist(), *box.tolist()), _DARK, cv2.FILLED)
    origin = np.add(corner, (pad, pad + height - 1)).tolist()
    cv2.putText(picture, text, origin, _FONT, 0.45 * size, colour, round(size), cv2.LINE_AA)


def _caption(text: str) -> Pixels:
    strip = np.full((_CAPTION_ROWS, _FRIEZE_COLUMNS, 3), _DARK, np.uint8)
    _label(strip, text, np.array([0, _CAPTION_ROWS]), (255, 255, 255), 1.1)
    return strip
