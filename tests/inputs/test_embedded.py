import base64
import random
import subprocess
import sys

import pytest

from harness.inputs import embedded
from harness.inputs.images import ImageError, Picture, in_reading_order, read_picture
from harness.inputs.tables import read_table
from tests.inputs.saving import FORMATS, save, swatch


def red(table, row):
    return read_picture(table / row.image("image")).pixels.getpixel((0, 0))[0]


@pytest.mark.parametrize("kind", FORMATS)
def test_each_row_gets_its_own_image_in_any_order(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(embedded, "RECENT_BYTES", 0)
    records = [{"note": "Zoë\nsaid", "image": swatch(n % 20)} for n in range(30)]
    table = save(tmp_path / f"t.{kind}", records, row_group_size=7)
    rows = list(enumerate(read_table(table)))
    assert len({row.image("image") for _, row in rows}) == 20
    for n, row in rows + random.Random(0).sample(rows, 30):
        assert red(table, row) == n % 20
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("form", ["{}", "data:image/x;base64,{}", "['{}']"])
def test_base64_of_any_image_is_found_in_any_usual_form(tmp_path, kind, form):
    cell = form.format(base64.b64encode(swatch(200, kind)).decode())
    table = save(tmp_path / "t.tsv", [{"image": cell}])
    table.write_text(table.read_text(), "utf-16")
    assert red(table, read_table(table, ["image"])[0]) == pytest.approx(200, abs=8)


def test_a_model_that_opens_files_gets_the_very_bytes(tmp_path):
    table = save(tmp_path / "t.parquet", [{"image": swatch(9, "JPEG")}])
    with Picture.as_files(read_picture(table / read_table(table)[0].image("image"))) as [path]:
        assert (tmp_path / path).read_bytes() == swatch(9, "JPEG")


def test_a_sample_is_read_in_the_order_of_its_shards(tmp_path):
    for n in (1, 0):
        first = save(tmp_path / f"test-0000{n}-of-00002.parquet", [{"image": swatch(2 * n + m)} for m in (0, 1)])
    names = [embedded.PREFIX + embedded.digest_of(swatch(n)) for n in range(4)]
    assert in_reading_order(first, names[:0:-1]) == names[1:]


def test_another_process_finds_an_image_in_a_later_shard(tmp_path):
    first, second = (save(tmp_path / f"test-0000{n}-of-00002.parquet", [{"image": swatch(n)}]) for n in (0, 1))
    code = "import sys, pathlib, harness.inputs.images as i; print(i.read_picture(pathlib.Path(sys.argv[1])).digest)"
    name = read_table(second)[0].image("image")
    found = subprocess.run([sys.executable, "-c", code, first / name], capture_output=True, text=True, check=True)
    assert found.stdout.strip() == embedded.digest_of(swatch(1))


@pytest.mark.parametrize("kind", ["tsv", "parquet"])
def test_an_image_that_is_damaged_or_was_replaced_fails_alone(tmp_path, kind):
    table = save(tmp_path / f"t.{kind}", [{"image": swatch(101)[:40]}, {"image": swatch(102)}, {"image": swatch(103)}])
    damaged, kept, replaced = read_table(table)
    save(table, [{"image": swatch(101)[:40]}, {"image": swatch(102)}, {"image": swatch(104)}])
    assert red(table, kept) == 102
    for row in (damaged, replaced):
        with pytest.raises(ImageError, match=rf"t\.{kind}"):
            red(table, row)
