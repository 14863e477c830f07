"""An image, drawn afresh: upright, small enough for any model, and without its metadata."""

import base64
import io
from typing import TYPE_CHECKING

from tools_app.reading.result import Reading, Unreadable

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIDE = 1568
MAX_PIXELS = 80_000_000
_MAX_PNG = 1_000_000
# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")
SUFFIXES = (".jpg", ".tif", *(f".{name.lower()}" for name in _FORMATS))


def read(data: bytes) -> Reading:
    from PIL import Image, ImageOps

    too_large = Unreadable(f"The image has more than {MAX_PIXELS // 10**6} million pixels.")
    try:
        source = Image.open(io.BytesIO(data), formats=_FORMATS)
        if source.width * source.height > MAX_PIXELS:
            raise too_large
        scaled = max(source.size) > MAX_SIDE
        # A camera's JPEG often holds a second picture, which is only a preview.
        photo = source.format in ("JPEG", "MPO")
        several = not photo and getattr(source, "is_animated", False)
        source.draft(None, (MAX_SIDE, MAX_SIDE))
        image = _flatten(ImageOps.exif_transpose(source))
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise Unreadable("The image is damaged, or is not really an image.") from None
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    notes = [f"Scaled down to {image.width} × {image.height}."] * scaled
    notes += ["Only the first frame or page was kept."] * several
    kind, encoded = _encode(image, photo)
    return Reading(base64.b64encode(encoded).decode(), f"image/{kind}", " ".join(notes))


def _flatten(source: "Image") -> "Image":
    """Copy the pixels alone, onto a ground: providers differ in what they put behind them."""
    from PIL import Image, ImageStat

    if source.mode.startswith("I;16"):  # Converting would clip nearly all of it to white.
        source = source.convert("I").point(lambda value: value / 257)
    pixels = source.convert("RGBA")
    ground = "white"
    if pixels.getchannel("A").getextrema() != (255, 255):
        drawn = ImageStat.Stat(pixels.convert("L"), pixels.getchannel("A"))
        ground = "black" if drawn.sum[0] > 200 * drawn.count[0] else "white"
    image = Image.new("RGB", source.size, ground)
    image.paste(pixels, mask=pixels)
    return image


def _encode(image: "Image", photo: bool) -> tuple[str, bytes]:
    if not photo:  # PNG keeps the small print of a screenshot sharp.
        image.save(png := io.BytesIO(), "png")
        if png.tell() <= _MAX_PNG:
            return "png", png.getvalue()
    image.save(jpeg := io.BytesIO(), "jpeg", quality=85)
    return "jpeg", jpeg.getvalue()
