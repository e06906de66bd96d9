"""Image files are read into upright 8-bit RGB.

JPEG, PNG, WebP, HEIC, AVIF, BMP, GIF, TIFF and PPM are read, with EXIF rotation, CMYK and palettes. HEIC needs the
`heic` extra, which is apart because its wheels bundle code under the GPL. Transparency becomes white. 16-bit grey is
scaled from 8, 10, 12 or 16 bits, the fewest that hold its brightest pixel.
A PNG may have up to 64 MB of metadata.

A missing image stops a run before it starts, unless the run is blind or the model is a baseline. A corrupt image is an
error on its own items alone. Files of another type among the photographs, and photographs that the labels do not list,
are named in the terminal and counted in the report.
"""

import io
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin, UnidentifiedImageError

from harness.errors import InputError
from harness.inputs.embedded import digest_of, is_embedded, names_in, read_embedded
from harness.inputs.tables import read_table, split_of
from harness.items import Box

__all__ = [
    "FORMATS",
    "SUFFIXES",
    "ImageError",
    "Picture",
    "as_name",
    "digest_of",
    "in_reading_order",
    "is_present",
    "read_picture",
]

# Naming the formats keeps Pillow from handing a disguised file to an outside program, as it does with EPS.
FORMATS: tuple[str, ...] = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM")
SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .png .webp .bmp .gif .tif .tiff .avif .heic .heif .ppm .pgm".split())  # noqa: SIM905
MAX_PIXELS = 80_000_000
"""Pixels of an image."""
MAX_BYTES = 500_000_000
"""Bytes of an image file."""
USUAL_METADATA = 1_000_000  # Pillow refuses a PNG with more, as Photoshop writes them, unless it is told otherwise

PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
with suppress(ImportError):  # the extra `heic`
    from pillow_heif import register_heif_opener

    register_heif_opener()
    FORMATS += ("HEIF",)


class ImageError(Exception):
    """One image cannot be read. That is an error on its own items, and on no others."""


@dataclass(frozen=True)
class Picture:
    """An image as the model is to see it: upright, cropped, and shrunk as the protocol says."""

    pixels: Image.Image
    """The Pillow image, in 8-bit RGB."""
    digest: str = ""
    """The first 16 digits of the SHA-256 of the file that it came from."""
    path: Path | None = None
    """That file, if any program that opens it sees these pixels."""
    data: bytes | None = None
    """A JPEG or PNG of exactly these pixels, if there is one already."""

    def encoded(self) -> tuple[bytes, str]:
        """The bytes of a file that holds these pixels without loss, and their format: jpeg or png."""
        data = self.data or _save(self.pixels, "PNG", compress_level=1)
        return data, "png" if data.startswith(b"\x89PNG") else "jpeg"

    @staticmethod
    @contextmanager
    def as_files(picture: "Picture | None") -> Iterator[list[str]]:
        """A context manager that gives a list of one path, or of none, for a model that opens images itself."""
        if picture is None or picture.path:
            yield [str(picture.path)] if picture else []
            return
        data, kind = picture.encoded()
        with tempfile.NamedTemporaryFile(suffix=f".{kind}") as file:
            file.write(data)
            file.flush()
            yield [file.name]


def read_picture(
    path: Path, *, crop: Box | None = None, longest_side: int | None = None, jpeg_quality: int | None = None
) -> Picture:
    name = f"{path.parent.name}/{path.name}" if is_embedded(path.name) else path.name
    try:
        data = _embedded(path.parent, path.name) if is_embedded(path.name) else _file(path)
        original = Image.open(io.BytesIO(data), formats=FORMATS)
        if original.width * original.height > MAX_PIXELS:
            raise ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels")
        plain = _is_plain(original)
        pixels = _rgb(ImageOps.exif_transpose(original))
        if crop:
            pixels = pixels.crop(_in_pixels(crop, pixels.size))
    except UnidentifiedImageError as cause:
        remedy = "Save it as JPEG or PNG."
        if "HEIF" not in FORMATS and data[4:8] == b"ftyp":
            remedy = "For HEIC, run `pip install pillow-heif`, or save it as JPEG or PNG."
        raise ImageError(f"{name} is not an image in a known format. {remedy}") from cause
    except Exception as cause:  # Pillow's decoders raise many types
        raise ImageError(f"cannot read {name}: {cause}. Replace the file.") from cause
    if longest_side:
        pixels.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    digest = digest_of(data)
    if jpeg_quality:
        data = _save(pixels, "JPEG", quality=jpeg_quality)
        return Picture(Image.open(io.BytesIO(data)).convert("RGB"), digest, data=data)
    if plain and pixels.size == original.size:
        file = None if is_embedded(path.name) else path
        return Picture(pixels, digest, file, data if original.format in ("JPEG", "PNG") else None)
    return Picture(pixels, digest)


def as_name(path: str) -> str:
    """Another machine's path only names an image here. A report must not show whatever file of ours lies there."""
    return re.sub(r"^(?:/|\.\./)+", "", path)


def is_present(path: Path) -> bool:
    """An embedded image has its table's path for a folder, as a file in an archive does."""
    return (path.parent if is_embedded(path.name) else path).is_file()


def _file(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
    return path.read_bytes()


def in_reading_order(folder: Path, names: Collection[str]) -> list[str]:
    """A table's embedded images are slow to read backwards. Any that it no longer holds are left out."""
    wanted = set(filter(is_embedded, names))
    ordered = [name for name in names if name not in wanted]
    if not (wanted and folder.is_file()):
        return ordered
    for shard in _shards(folder):
        ordered += (name for name in names_in(shard) or () if name in wanted)
        if not (wanted := wanted.difference(ordered)):
            break
    return ordered


def _embedded(table: Path, name: str) -> bytes:
    for shard in _shards(table):
        if data := read_embedded(shard, name):
            return data
    raise ValueError("the table no longer holds it")


def _shards(table: Path) -> Iterator[Path]:
    """The table and then its other shards, each read if it has not been, as when a stored run is scored."""
    others = [path for path in table.parent.glob("*.parquet") if split_of(path.name) == split_of(table.name)]
    for shard in dict.fromkeys([table, *sorted(others)]):
        if names_in(shard) is None:
            with suppress(InputError):
                read_table(shard)
        yield shard


def _is_plain(image: Image.Image) -> bool:
    """Whether any program that opens the file sees these pixels."""
    upright = image.getexif().get(0x0112, 1) == 1
    metadata = sum(len(value) for value in image.info.values() if isinstance(value, str | bytes))
    usual = image.format != "HEIF" and (image.format != "PNG" or metadata < USUAL_METADATA)
    return image.mode == "RGB" and upright and usual and not image.has_transparency_data


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255, and turn the picture white
        values = np.asarray(image).clip(0, 65535)
        bits = next(bits for bits in (8, 10, 12, 16) if int(values.max()) < 1 << bits)  # sensors often fill fewer
        image = Image.fromarray((values >> (bits - 8)).astype(np.uint8))
    if image.mode == "F" and (values := np.asarray(image)).max() <= 1:  # which Pillow would turn black
        image = Image.fromarray((values.clip(0, 1) * 255).round().astype(np.uint8))
    if image.has_transparency_data:  # on white, as a viewer shows it
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _in_pixels(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    limits = size * 2
    scales = limits if max(box) <= 1 else (1, 1, 1, 1)
    left, top, right, bottom = (
        min(max(round(edge * scale), 0), limit) for edge, scale, limit in zip(box, scales, limits, strict=True)
    )
    if left >= right or top >= bottom:
        raise ValueError(f"the box {box} holds no part of it")
    return left, top, right, bottom


def _save(pixels: Image.Image, kind: str, **settings: int) -> bytes:
    buffer = io.BytesIO()
    pixels.save(buffer, kind, **settings)
    return buffer.getvalue()
