"""A picture as a part of a message. Its pixels go, and nothing else: a photograph's file may say who and where."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from harness.inputs.images import Picture

_PNG_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # those that begin a segment, or end the image
_END, _SCAN, _COMMENT = 0xD9, 0xDA, 0xFE
_APPLICATIONS = range(0xE0, 0xF0)  # EXIF, XMP, IPTC, thumbnails and the like
_COLOUR_HEADERS = (b"\xff\xe0\x00\x10JFIF\x00", b"\xff\xee\x00\x0eAdobe")  # these say how to decode the pixels


def image_part(picture: Picture) -> dict[str, Any]:
    """The picture is upright already, so it needs no EXIF orientation."""
    data, kind = picture.encoded()
    data = b"".join(_png_pixels(data) if kind == "png" else _jpeg_pixels(data))
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{base64.b64encode(data).decode()}"}}


def _png_pixels(data: bytes) -> Iterator[bytes]:
    start, name = 8, b""
    yield data[:start]
    while start < len(data) and name != b"IEND":
        name, end = data[start + 4 : start + 8], start + 12 + int.from_bytes(data[start : start + 4])
        if name in _PNG_CHUNKS:
            yield data[start:end]
        start = end


def _jpeg_pixels(data: bytes) -> Iterator[bytes]:
    """Pillow could only encode them again, with loss. What phones append after the image's end is left out too."""
    end, kind = 2, 0
    yield data[:end]
    while marker := _JPEG_MARKER.search(data, end):
        if kind == _SCAN:
            yield data[end : marker.start()]
        if (kind := marker[0][1]) == _END:
            break
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segment = data[marker.start() : end]
        if segment.startswith(_COLOUR_HEADERS) or not (kind in _APPLICATIONS or kind == _COMMENT):
            yield segment
    else:
        yield data[end:]  # of a file without an end
    yield b"\xff\xd9"
