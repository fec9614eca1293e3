"""Draw images with planted symmetries, and their truth.json.

    python tests/benchmarks/scenes.py repeats|mirrors|rosettes|blanks FOLDER [--count 20] [--seed 0]

repeats   2 to 4 copies of one patch, each turned freely and perhaps mirrored
mirrors   one bilateral patch at any angle
rosettes  1 or 2 cyclic or dihedral discs of order 2 to 12, tilted in any direction, partly hidden
blanks    clutter alone
All have clutter, uneven light, noise and JPEG loss.
"""

import argparse
import json
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

HEIGHT, WIDTH = 384, 512
PATCH = 256
GRID = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), axis=-1).astype(float)
Rng = np.random.Generator


def texture(rng: Rng, height: int, width: int) -> np.ndarray:
    """Return coloured 1/f noise overlaid with irregular flat polygons."""
    image = np.zeros((height, width, 3))
    for sigma in (1.5, 4, 12, 32):
        noise = rng.normal(size=(height, width, 3)) * 0.5 + rng.normal(size=(height, width, 1))
        layer = ndimage.gaussian_filter(noise, (sigma, sigma, 0))
        image += layer / layer.std() * 0.035 * sigma**0.25
    flat = np.full((height, width, 3), 128, np.uint8)
    for _ in range(height * width // 700):
        corners = rng.uniform((0, 0), (width, height)) + rng.normal(size=(5, 2)) * rng.uniform(
            3, 18
        )
        colour = rng.uniform(40, 215) + rng.normal(size=3) * 25
        cv2.fillPoly(flat, [corners.astype(np.int32)], colour.clip(0, 255).tolist(), cv2.LINE_AA)
    return image + ndimage.gaussian_filter(flat / 255, (0.6, 0.6, 0))


def turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def places(rng: Rng, radii: list[float]) -> np.ndarray:
    """Return centres for discs that lie inside the image and apart."""
    r = np.array(radii)[:, None]
    while True:
        centres = rng.uniform(r + 4, (WIDTH, HEIGHT) - r - 4)
        gaps = np.linalg.norm(centres[:, None] - centres, axis=-1) - r - r.T
        if (gaps[np.triu_indices(len(r), 1)] > 6).all():
            return centres


def paste(image: np.ndarray, patch: np.ndarray, source: np.ndarray, inside: np.ndarray) -> None:
    """Paint `patch`, read at `source` about its middle, where the depth `inside` is positive."""
    x, y = (source + PATCH / 2).astype(np.float32).transpose(2, 0, 1)
    colours = cv2.remap(
        patch.astype(np.float32), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    image += (inside / 2 + 0.5).clip(0, 1)[..., None] * (colours - image)


def repeats(rng: Rng, image: np.ndarray) -> dict:
    patch, radius = texture(rng, PATCH, PATCH), rng.uniform(32, 56)
    poses = []
    for centre in places(rng, [radius] * rng.integers(2, 5)):
        linear = turn(rng.uniform(0, 2 * np.pi)) @ np.diag([1, rng.choice([1, 1, -1])])
        source = (GRID - centre) @ linear
        paste(
            image, patch * rng.uniform(0.9, 1.1), source, radius - np.linalg.norm(source, axis=-1)
        )
        poses.append(np.vstack([np.c_[linear, centre], [0, 0, 1]]))
    return {
        "pairs": [
            {"matrix": (b @ np.linalg.inv(a))[:2].tolist(), "disc": [*a[:2, 2], radius]}
            for a, b in combinations(poses, 2)
        ]
    }


def mirrors(rng: Rng, image: np.ndarray) -> dict:
    radius, linear = rng.uniform(50, 120), turn(rng.uniform(0, np.pi))
    (centre,) = places(rng, [radius])
    source = (GRID - centre) @ linear
    source[..., 1] = np.abs(source[..., 1])
    depth = radius - np.linalg.norm(source * (1, rng.uniform(1, 1.6)), axis=-1)
    paste(image, texture(rng, PATCH, PATCH), source, depth)
    return {"axes": [[*(centre - radius * linear[:, 0]), *(centre + radius * linear[:, 0])]]}


def rosettes(rng: Rng, image: np.ndarray) -> dict:
    radii, found = list(rng.uniform(36, 90, rng.integers(1, 3))), []
    for centre, radius in zip(places(rng, radii), radii, strict=True):
        order, dihedral = int(rng.integers(2, 13)), bool(rng.integers(2))
        aspect, angle = max(1.0, rng.uniform(0.7, 1.8)), rng.uniform(0, np.pi)
        upright = (GRID - centre) @ turn(angle) * (1, aspect)
        rho = np.linalg.norm(upright, axis=-1)
        # Cross-fading hides the seam between sectors, which would look like mirrored spokes.
        sector = 2 * np.pi / order
        theta = (np.arctan2(upright[..., 1], upright[..., 0]) + rng.uniform(0, sector)) % sector
        if dihedral:
            views = [(np.minimum(theta, sector - theta), 1.0)]
        else:
            views = [(theta, 1.0), (theta - sector, ((theta / sector - 0.75) * 4).clip(0, 1))]
        patch = texture(rng, PATCH, PATCH)
        for phi, weight in views:
            source = rho[..., None] * np.stack([np.cos(phi), np.sin(phi)], axis=-1)
            paste(image, patch, source, np.minimum(radius - rho, 2 * weight - 1))
        if rng.random() < 0.4:
            blot = centre + turn(rng.uniform(0, 2 * np.pi))[:, 0] * radius * 0.8
            sides = np.stack(
                [turn(a)[:, 0] for a in np.arange(4) * np.pi / 2 + rng.uniform(0, 1, 4)]
            )
            depth = (radius * rng.uniform(0.2, 0.45, 4) - (GRID - blot) @ sides.T).min(axis=-1)
            paste(image, texture(rng, PATCH, PATCH), GRID - blot, depth)
        found.append(
            {
                "x": centre[0],
                "y": centre[1],
                "radius": radius,
                "order": order,
                "group": "dihedral" if dihedral else "cyclic",
                "axes": [radius, radius / aspect],
                "angle": np.degrees(angle),
            }
        )
    return {"centres": found}


def blanks(rng: Rng, image: np.ndarray) -> dict:
    return {"pairs": [], "axes": [], "centres": []}


KINDS = {kind.__name__: kind for kind in (repeats, mirrors, rosettes, blanks)}


def draw(kind: str, index: int, seed: int) -> tuple[np.ndarray, dict]:
    """Return one scene, as 8-bit pixels before any JPEG loss, and its truth."""
    rng = np.random.default_rng([seed, index, list(KINDS).index(kind)])
    image = texture(rng, HEIGHT, WIDTH)
    truth = KINDS[kind](rng, image)
    light = 1 + (GRID / (WIDTH, HEIGHT) - 0.5) @ rng.uniform(-0.2, 0.2, 2)
    image = image * light[..., None] + rng.normal(size=image.shape) * rng.uniform(0.01, 0.06)
    return (image.clip(0, 1) * 255).round().astype(np.uint8), truth


def write(kind: str, folder: Path, count: int, seed: int) -> dict:
    """Save scenes as JPEG files beside a truth.json, and return the truth by file name."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = {}
    for index in range(count):
        name = f"{kind}_{index:03}.jpg"
        pixels, truth[name] = draw(kind, index, seed)
        cv2.imwrite(str(folder / name), pixels, [cv2.IMWRITE_JPEG_QUALITY, 88])
    (folder / "truth.json").write_text(json.dumps(truth, indent=1))
    return truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    write(**vars(parser.parse_args()))
