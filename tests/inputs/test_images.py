import io
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from harness.inputs import images
from harness.inputs.images import ImageError, Picture, read_picture

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def flag():
    """Red on the left and blue on the right."""
    image = Image.new("RGB", (64, 32), RED)
    image.paste(BLUE, (32, 0, 64, 32))
    return image


def reread(image, path, **settings):
    image.save(path, **settings)
    return read_picture(path)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("RGB", "a.JPG"), ("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("RGBA", "a.png"), ("P", "a.gif"), ("P", "a.bmp")],
)
def test_every_mode_gives_the_same_colours(tmp_path, mode, name):
    pixels = reread(flag().convert(mode), tmp_path / name).pixels
    assert pixels.mode == "RGB"
    assert [*pixels.getpixel((8, 8)), *pixels.getpixel((56, 8))] == pytest.approx([*RED, *BLUE], abs=4)


def test_exif_rotation_is_applied_also_for_a_model_that_opens_files(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # show it turned a quarter clockwise, which puts the left side on top
    picture = reread(flag(), tmp_path / "a.jpg", exif=exif)
    assert picture.pixels.size == (32, 64)
    assert picture.pixels.getpixel((8, 8)) == pytest.approx(RED, abs=4)
    with Picture.as_files(picture) as [path], Image.open(path) as opened:
        assert opened.tobytes() == picture.pixels.tobytes()
    assert not Path(path).exists()


@pytest.mark.parametrize(
    ("mode", "colour", "settings"),
    [
        ("RGBA", (0, 0, 0, 0), {}),
        ("LA", (0, 0), {}),
        ("P", 0, {"transparency": 0}),
        ("RGB", RED, {"transparency": RED}),
    ],
)
def test_what_is_transparent_is_white(tmp_path, mode, colour, settings):
    assert reread(Image.new(mode, (4, 4), colour), tmp_path / "a.png", **settings).pixels.getpixel((0, 0)) == WHITE


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, name):
    pixels = reread(Image.fromarray(np.array([[0, 0x8000, 0xFFFF]], np.uint16)), tmp_path / name).pixels
    assert np.asarray(pixels)[0, :, 0].tolist() == [0, 128, 255]


def test_floats_from_zero_to_one_are_not_black(tmp_path):
    pixels = reread(Image.fromarray(np.array([[0, 0.5, 1]], np.float32)), tmp_path / "a.tif").pixels
    assert np.asarray(pixels)[0, :, 0].tolist() == [0, 128, 255]


def test_a_plain_file_is_passed_on_as_it_is_and_a_changed_one_is_not(tmp_path):
    path = tmp_path / "a.png"
    assert reread(flag(), path).encoded() == (path.read_bytes(), "png")
    for box in ((0.5, 0, 1, 1), (32, 0, 99, 99)):
        cropped = read_picture(path, crop=box)
        assert cropped.path is None
        assert Image.open(io.BytesIO(cropped.encoded()[0])).getcolors() == [(32 * 32, BLUE)]
    assert read_picture(path, longest_side=16).pixels.size == (16, 8)
    assert read_picture(path, jpeg_quality=50).encoded()[1] == "jpeg"
    with pytest.raises(ImageError, match="holds no part"):
        read_picture(path, crop=(70, 0, 80, 10))


@pytest.mark.parametrize("limit", ["MAX_PIXELS", "MAX_BYTES"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(images, limit, 50)
    with pytest.raises(ImageError, match="limit of 50"):
        reread(flag(), tmp_path / "a.png")


def test_a_missing_cut_or_disguised_file_is_an_image_error(tmp_path):
    flag().save(tmp_path / "eps.jpg", "EPS")
    flag().save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-40])
    for name in ("absent.jpg", "eps.jpg", "cut.jpg"):
        with pytest.raises(ImageError, match=name):
            read_picture(tmp_path / name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_damaged_file_gives_rgb_or_an_image_error(tmp_path, suffix):
    path, draw, refused = tmp_path / f"a.{suffix}", random.Random(0), 0
    flag().save(path)
    whole = path.read_bytes()
    for _ in range(60):
        place = draw.randrange(len(whole))
        path.write_bytes(whole[:place] + draw.randbytes(1) + whole[place + draw.randrange(1, 3) :])
        try:
            assert read_picture(path).pixels.mode == "RGB"
        except ImageError:
            refused += 1
    assert refused


@pytest.mark.parametrize("bits", [8, 10, 12])
def test_fewer_bits_in_a_sixteen_bit_file_are_not_black(tmp_path, bits):
    values = np.array([[0, 2 ** (bits - 1), 2**bits - 1]], np.uint16)
    assert np.asarray(reread(Image.fromarray(values), tmp_path / "a.png").pixels)[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize("compressed", [True, False])
def test_a_png_with_megabytes_of_metadata_is_read_and_passed_on_without_them(tmp_path, compressed):
    metadata = PngImagePlugin.PngInfo()
    metadata.add_itxt("XML:com.adobe.xmp", "x" * 2_000_000, zip=compressed)
    picture = reread(flag(), tmp_path / "a.png", pnginfo=metadata)
    assert picture.pixels.tobytes() == flag().tobytes()
    assert picture.path is None
    assert not Image.open(io.BytesIO(picture.encoded()[0])).info


def test_heic_is_read_and_passed_on_in_a_form_that_any_program_opens(tmp_path):
    picture = reread(flag(), tmp_path / "a.heic", quality=95)
    assert picture.pixels.getpixel((8, 8)) == pytest.approx(RED, abs=6)
    with Picture.as_files(picture) as [path]:
        assert Image.open(path).format == "PNG"


def test_without_its_extra_heic_names_the_remedy_and_other_formats_are_read(tmp_path):
    flag().save(tmp_path / "a.heic")
    flag().save(tmp_path / "a.png")
    script = """
import pathlib, sys
sys.modules["pillow_heif"] = None
from harness.inputs.images import read_picture
print(read_picture(pathlib.Path("a.png")).pixels.size)
read_picture(pathlib.Path("a.heic"))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "(64, 32)\n"
    assert (
        "ImageError: a.heic is not an image in a known format. For HEIC, run `pip install pillow-heif`" in done.stderr
    )


@pytest.mark.parametrize("name", ["grey_12_bits_in_16.png", "large_metadata.png"])
def test_real_faces_in_odd_files_keep_their_contrast(shared_data, name):
    assert np.ptp(np.asarray(read_picture(shared_data / "faults" / name).pixels)) > 150
