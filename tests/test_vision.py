"""Opening photos, reading their words, and their features."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

from mmf_textcap.data.scenes.generate import generate_scene
from mmf_textcap.errors import InputError
from mmf_textcap.vision import pretrained
from mmf_textcap.vision.extractors import new_extractor
from mmf_textcap.vision.ocr import OcrEngine
from mmf_textcap.vision.photo_files import photos_in
from mmf_textcap.vision.photos import open_photo
from mmf_textcap.vision.words import Line, best_words

CPU = torch.device("cpu")


def pixels(source):
    return np.asarray(open_photo(source).picture, float)


def sign(*lines, size=(640, 320)):
    """A picture, and the box of each word as fractions."""
    picture, font, boxes = Image.new("RGB", size, "white"), ImageFont.load_default(44), {}
    canvas = ImageDraw.Draw(picture)
    for row, line in enumerate(lines):
        x = 30
        for word in line.split():
            canvas.text((x, 30 + 80 * row), word, "black", font)
            boxes[word] = np.array(canvas.textbbox((x, 30 + 80 * row), word, font)) / (size * 2)
            x += font.getlength(f"{word} ")
    return picture, boxes


def test_every_form_of_image_opens_as_rgb(data):
    paths = photos_in(data / "image-forms")
    assert len(paths) == 67
    assert {open_photo(path).picture.mode for path in paths} == {"RGB"}


@pytest.mark.parametrize("orientation", [0, *range(2, 9)])
def test_photos_come_upright(data, orientation):
    turned, upright = (
        data / f"image-forms/exif_orientation/Landscape_{n}.jpg" for n in (orientation, 1)
    )
    assert open_photo(turned).size == (1800, 1200)
    assert np.abs(pixels(turned) - pixels(upright)).mean() < 5  # each shows its own digit
    assert np.array_equal(pixels(Image.open(turned)), pixels(turned))


@pytest.mark.parametrize("name", ["basn0g16", "basn2c16", "basn4a16", "basn6a08", "ftbbn3p08"])
def test_deep_and_transparent_pngs_equal_opencvs_on_white(data, name):
    path = data / f"image-forms/pngsuite/{name}.png"
    read = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
    read = read / np.iinfo(read.dtype).max
    alpha = read[..., 3:] if read.shape[2] == 4 else 1
    assert np.abs(pixels(path) - 255 * (read[..., 2::-1] * alpha + 1 - alpha)).max() < 2


def test_a_turned_heic_and_a_cmyk_jpeg_look_as_they_should():
    picture, exif = generate_scene("val", 0).picture, Image.Exif()
    exif[274] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save("phone.HEIC", exif=exif.tobytes(), quality=95)
    picture.convert("CMYK").save("print.jpg", quality=95)
    for name in ("phone.HEIC", "print.jpg"):
        assert open_photo(Path(name)).size == picture.size
        assert np.abs(pixels(Path(name)) - pixels(picture)).mean() < 3


def test_a_large_photo_is_scaled_and_a_huge_one_refused_by_its_header():
    Image.new("L", (16320, 12240)).save("phone.jpg")
    photo = open_photo(Path("phone.jpg"))
    assert (photo.size, photo.picture.size) == ((16320, 12240), (2048, 1536))
    Image.new("L", (1, 1)).save("huge.png")
    content = bytearray(Path("huge.png").read_bytes())
    content[16:24] = struct.pack(">II", 15000, 15000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("huge.png").write_bytes(content)
    with pytest.raises(InputError, match="15000 x 15000 pixels; the limit is 205 million"):
        open_photo(Path("huge.png"))


def test_postscript_is_never_run_whatever_its_name():
    Image.new("L", (9, 9)).save("photo.jpg", "EPS")
    with pytest.raises(InputError, match="not a known image"):
        open_photo(Path("photo.jpg"))


@pytest.fixture(scope="module")
def read():
    return OcrEngine(threads=1)


def test_words_come_in_reading_order_with_their_spelling_and_boxes(read):
    picture, boxes = sign("Joe's Coca-Cola SALE!", "only $3.50 <script>")
    tokens = read(picture)
    assert [t.text for t in tokens] == ["Joe's", "Coca-Cola", "SALE", "only", "$3.50", "<script>"]
    for token, box in zip(tokens, boxes.values(), strict=True):
        assert token.box == pytest.approx(box, abs=0.06)


@pytest.mark.parametrize("degrees", [90, 180, 270, 12])
def test_turned_text_is_read(read, degrees):
    picture = sign("Golden Dragon Tea", size=(480, 120))[0].rotate(
        degrees, expand=True, fillcolor="white"
    )
    assert {token.text for token in read(picture)} == {"Golden", "Dragon", "Tea"}


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (200, 200)])
def test_a_blank_picture_has_no_words(read, size):
    assert read(open_photo(Image.new("RGB", size, "grey")).picture) == []


def test_a_words_confidence_is_that_of_its_own_letters():
    alphabet, columns = ["", "a", "b", "店", " "], np.zeros((8, 5))
    for column, (index, p) in enumerate(
        [(1, 0.9), (1, 0.9), (0, 1), (1, 0.7), (4, 1), (2, 0.6), (3, 0.8), (0, 1)]
    ):
        columns[column, index] = p
    line = Line.decode(columns, alphabet, np.array([[0, 0], [80, 0], [80, 10], [0, 10]]))
    found = [(token.text, token.confidence) for token in best_words([[line]], (80, 10))]
    assert found == [("aa", pytest.approx(0.8)), ("b店", pytest.approx(0.7))]


def test_a_box_pools_the_cells_that_it_covers():
    boxes = torch.tensor([[0, 0, 0.75, 0.5], [0.9, 0.9, 0.9, 0.9], [1.2, -1, 1.3, 0.1]])
    pooled = pretrained._pool(torch.eye(4).view(2, 2, 4), boxes)
    expected = [[2 / 5**0.5, 1 / 5**0.5, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0]]
    torch.testing.assert_close(pooled, torch.tensor(expected))


@pytest.mark.parametrize(
    ("backbone", "detector"), [(None, "facebook/detr-resnet-50"), ("timm/resnet18.a1_in1k", None)]
)
def test_each_model_sees_a_photo_once_and_a_box_gets_its_own_features(data, backbone, detector):
    extractor, calls = new_extractor(backbone, detector, CPU), []
    for model in filter(None, (extractor.backbone, extractor.detector)):
        model.network.register_forward_hook(lambda *_: calls.append(1))
    picture = open_photo(data / "image-forms/pillow/hopper.jpg").picture
    face, corner = [0.35, 0.3, 0.65, 0.6], [0.85, 0, 1, 0.15]
    boxes, features = extractor(picture, np.array([face, corner, np.add(face, 0.02)]))
    assert len(calls) == 1 + bool(detector) and len(features) == len(boxes) + 3
    assert features[-3] @ features[-1] > 0.9 > features[-3] @ features[-2]
    if detector:  # the portrait's sitter
        assert any(box[0] < 0.3 and 0.02 < box[1] < 0.3 and box[3] > 0.9 for box in boxes)
