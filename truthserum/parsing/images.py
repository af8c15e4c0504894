"""A picture as the square of pixels that a column's network takes."""

import base64
import re
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from truthserum.limits import MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS
from truthserum.parsing import CellError, CellLimitError

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp")

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP")
_DATA_URL = re.compile(r"data:image/[a-z]+;base64,")
_TOO_MANY_BYTES = f"is larger than the limit of {MAX_IMAGE_BYTES:,} bytes for an image"
_TOO_MANY_PIXELS = f"is larger than the limit of {MAX_IMAGE_PIXELS:,} pixels for an image"


def as_path(cell: object, folder: Path) -> object:
    """For a table's cells alone: one with a dot names a file, as base64 has none. Others pass through.

    Only a Path is ever opened, and JSON cannot hold one.
    """
    return folder / cell.strip() if isinstance(cell, str) and "." in cell else cell


def read_image(cell: object, side: int, *, bicubic: bool = False) -> NDArray[np.uint8]:
    """(side, side, 3): the whole picture, upright and on white. Raises CellError."""
    # Imported here, so that only a model with such a column pays for it.
    from PIL import Image, ImageOps

    content = BytesIO(_content(cell))
    scaling = Image.Resampling.BICUBIC if bicubic else Image.Resampling.BILINEAR
    try:
        with Image.open(content, formats=_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise CellLimitError(_TOO_MANY_PIXELS)
            image.draft("RGB", (2 * side, 2 * side))
            small = _in_colour(ImageOps.exif_transpose(image)).resize((side, side), scaling)
    except CellError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise CellLimitError(_TOO_MANY_PIXELS) from error
    # Pillow's decoders raise errors of many kinds on damaged files.
    except Exception as error:
        raise CellError("is not a whole PNG, JPEG, WebP, GIF or BMP image") from error
    return np.array(Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB"))


def count_pixels(cell: object) -> int:
    """From the header alone. What cannot be opened counts as none: `read_image` names its fault."""
    from PIL import Image

    try:
        with Image.open(BytesIO(_content(cell)), formats=_FORMATS) as image:
            return image.width * image.height
    except Exception:
        return 0


def image_text(pixels: NDArray[np.uint8]) -> str:
    """(height, width, 3) pixels as a request carries them."""
    from PIL import Image

    Image.fromarray(pixels).save(content := BytesIO(), "PNG")
    return base64.b64encode(content.getvalue()).decode()


def file_text(path: Path) -> str:
    """An image file as a request carries it. Raises CellError."""
    return base64.b64encode(_content(path)).decode()


def _in_colour(image: "Image") -> "Image":
    # Converted as they are, 16 bits of grey would be cut off at 255.
    return (image.point(lambda grey: grey / 257) if image.mode == "I;16" else image).convert("RGBA")


def _content(cell: object) -> bytes:
    if isinstance(cell, Path):
        content = _from_file(cell)
    elif isinstance(cell, str):
        content = _from_base64(cell)
    else:
        raise CellError("is not an image in base64")
    if len(content) > MAX_IMAGE_BYTES:
        raise CellLimitError(_TOO_MANY_BYTES)
    return content


def _from_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_IMAGE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise CellError(f"cannot be read ({cause}): a path starts from the table's folder") from error


def _from_base64(text: str) -> bytes:
    start = found.end() if (found := _DATA_URL.match(text)) else 0
    try:
        # The `base64` command breaks its output into lines.
        return base64.b64decode("".join(text[start:].split()), validate=True)
    except ValueError as error:
        raise CellError("is not an image in base64: send the file's content, not its path or URL") from error
