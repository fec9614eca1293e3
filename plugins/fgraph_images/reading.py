"""Bring any image, a file or an array, to the 8-bit RGB that a viewer would show."""

import os

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, ImageStat, UnidentifiedImageError

from fgraph import FgraphError

ImageSource = str | os.PathLike[str] | ArrayLike

MAX_PIXELS = 150_000_000

_FULL_SCALES = (1, 255, 4095, 65535)
_OVERSHOOT = 0.25  # noise and resampling push values a little past their scale
_LIGHT = 200  # artwork brighter than this would vanish on white
_UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(source: ImageSource) -> NDArray[np.uint8]:
    """Return an image as a new (rows, columns, 3) array of 8-bit RGB, at its full size.

    Parameters
    ----------
    source
        A path to a JPEG, PNG, WebP, TIFF or other common file, which is turned as its EXIF data
        says; or an array (rows, columns), or (rows, columns, channels) for grey, grey and alpha,
        RGB or RGBA. Values other than uint8 may run from 0 to 1, 255, 4095 or 65535; any other
        range is stretched from black to white. Transparent parts become white, or black where
        the visible parts are themselves nearly white.

    Raises
    ------
    FgraphError
        If the source is no image, or has more than `MAX_PIXELS` pixels.
    """
    if isinstance(source, Image.Image):
        return _from_pillow(_upright(source))
    if not isinstance(source, str | os.PathLike):
        return _from_array(source)
    try:
        with Image.open(source) as image:
            _check_size(image.width, image.height)
            return _from_pillow(_upright(image))
    except UnidentifiedImageError:
        reason = "it is not an image in a known format"
    except Image.DecompressionBombError:
        reason = f"it has more pixels than the limit of {MAX_PIXELS:,}"
    except Exception as error:  # each decoder has its own ways to fail
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    raise FgraphError(f"cannot read {source}: {reason}")


def _upright(image: Image.Image) -> Image.Image:
    # Pillow's `exif_transpose` also rewrites the other tags, and fails on ones that cameras garble.
    image.load()  # a TIFF file is turned as it loads, and loses the tag
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise FgraphError(f"{width}×{height} is more pixels than the limit of {MAX_PIXELS:,}")


def _from_pillow(image: Image.Image) -> NDArray[np.uint8]:
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep grey to 8 bits, not scale it
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
        light = alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).mean[0] > _LIGHT
        ground = Image.new("RGB", image.size, "black" if light else "white")
        ground.paste(image, mask=alpha)
        image = ground
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(source: ArrayLike) -> NDArray[np.uint8]:
    try:
        pixels = np.asarray(source)
    except ValueError:
        raise FgraphError("the rows of an image must be equally long") from None
    if pixels.dtype.kind not in "buif":
        raise FgraphError(f"expected a path or an array of numbers, got {type(source).__name__}")
    if pixels.ndim not in (2, 3) or pixels.size == 0 or np.atleast_3d(pixels).shape[2] > 4:
        raise FgraphError(
            f"an image has shape (rows, columns) or (rows, columns, 1 to 4), got {pixels.shape}"
        )
    pixels = np.atleast_3d(pixels)
    rows, columns, channels = pixels.shape
    _check_size(columns, rows)
    if channels in (2, 4):
        layers = np.dstack([_to_bytes(pixels[..., :-1]), _to_bytes(pixels[..., -1])])
        return _from_pillow(Image.fromarray(layers))
    return np.repeat(_to_bytes(pixels), 3, axis=2) if channels == 1 else _to_bytes(pixels)


def _to_bytes(values: NDArray[np.generic]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values.astype(np.uint8, order="C")
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise FgraphError("the image holds NaN or infinite values")
    black, white = low, high if high > low else low + 1
    for full in _FULL_SCALES:
        # Values that reach only a small part of a scale were not written to it.
        least = full / 16 if full > 1 else -_OVERSHOOT
        if low >= -_OVERSHOOT * full and least <= high <= (1 + _OVERSHOOT) * full:
            black, white = 0, full
            break
    scaled = values.astype(np.float32, order="C")
    scaled -= black
    scaled *= 255 / (white - black)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
