import base64
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tests.support import write_csv
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.schema import ImageColumn, Schema
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_IMAGE_BYTES
from truthserum.tables import read_table

SCHEMA = Schema(target="y", classes=["a", "b"], columns=[ImageColumn(name="photo", side=8)])
RED = Image.new("RGB", (20, 10), (200, 0, 0))


def text_of(image, form="PNG", **options):
    image.save(content := BytesIO(), form, **options)
    return base64.b64encode(content.getvalue()).decode()


def encoded(cell):
    return Encoder(SCHEMA).encode_rows([{"photo": cell}])


def pixels_of(cell):
    return encoded(cell).cells["photo"][0]


@pytest.mark.parametrize(
    ("cell", "colour"),
    [
        *((text_of(RED, form), (200, 0, 0)) for form in ("PNG", "JPEG", "WEBP", "GIF", "BMP")),
        (f"data:image/png;base64,{text_of(RED)}", (200, 0, 0)),
        (base64.encodebytes(base64.b64decode(text_of(RED))).decode(), (200, 0, 0)),
        (text_of(RED.convert("CMYK"), "JPEG"), (200, 0, 0)),
        (text_of(Image.new("RGBA", (3, 3), (0, 0, 0, 0))), (255, 255, 255)),
        (text_of(Image.new("I;16", (3, 3), 100 * 257)), (100, 100, 100)),
        (text_of(Image.new("RGB", (700, 700), (200, 0, 0)), "BMP"), (200, 0, 0)),
        (SCHEMA.example_row()["photo"], (128, 128, 128)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_image_as_users_save_it_keeps_its_colour(cell, colour):
    assert pixels_of(cell).shape == (8, 8, 3)
    assert np.abs(pixels_of(cell) - np.array(colour)).max() <= 3


def test_a_photo_is_turned_as_its_camera_says():
    upright = Image.fromarray(np.arange(192, dtype=np.uint8).reshape(8, 8, 3))
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(pixels_of(text_of(upright.rotate(90), exif=exif)), upright)


def test_a_missing_image_is_grey_with_a_warning():
    assert (pixels_of(None) == 128).all()
    assert [warning.code for warning in encoded(None).warnings[0]] == ["missing"]


def test_a_table_may_name_a_file_beside_it_and_a_request_may_not(tmp_path):
    RED.save(tmp_path / "red.png")
    rows = [{"photo": "red.png", "y": "a"}, {"photo": text_of(RED), "y": "a"}]
    cells = Encoder(SCHEMA).encode_table(read_table(write_csv(tmp_path / "data.csv", rows))).cells["photo"]
    assert np.array_equal(cells, [pixels_of(text_of(RED))] * 2)
    for cell in (str(tmp_path / "red.png"), (tmp_path / "red.png").as_uri()):
        with pytest.raises(InputError, match="not its path or URL"):
            encoded(cell)


def test_an_absent_file_is_named_with_its_line(tmp_path):
    table = read_table(
        write_csv(tmp_path / "data.csv", [{"photo": "gone.png", "y": "a"}]), expected=["photo"]
    )
    with pytest.raises(InputError, match=r"Line 2 .*/gone\.png' cannot be read \(No such file"):
        Encoder(SCHEMA).encode_table(table)


@pytest.mark.parametrize("cell", [text_of(RED)[:64], text_of(RED, "TIFF"), "abcd", "é", 7, [1]], ids=range(6))
def test_what_is_no_image_is_refused(cell):
    with pytest.raises(InputError, match="column 'photo'") as raised:
        encoded(cell)
    assert raised.value.status == 422


def test_too_many_pixels_or_bytes_are_refused():
    with pytest.raises(LimitError, match="25,000,000 pixels"):
        encoded(text_of(Image.new("1", (5001, 5000))))
    with pytest.raises(LimitError, match="10,000,000 bytes"):
        encoded(base64.b64encode(bytes(MAX_IMAGE_BYTES + 1)).decode())


@pytest.mark.slow
def test_a_small_request_of_many_large_images_is_refused():
    plain = {"photo": text_of(Image.new("1", (5000, 5000)))}
    assert len(Encoder(SCHEMA).encode_rows([plain])) == 1
    with pytest.raises(LimitError, match="250,000,000 pixels"):
        Encoder(SCHEMA).encode_rows([plain] * 11)
