import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import apron

from planform import PlanformError
from planform.deliveries.listing import expand
from planform.imagery.opening import open_scene
from planform.imagery.pyramid import Pyramid, view_matrices

PIXELS = apron(200, 120, 1)[0]


def read(path):
    with open_scene(path) as scene:
        return scene.read(scene.bounds).astype(int)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(s, m) for s in (".png", ".tif") for m in ("RGB", "L", "RGBA", "P", "LA")]
    + [(".JPG", "RGB"), (".jpg", "L"), (".jpg", "CMYK"), (".webp", "RGB"), (".webp", "RGBA"), (".bmp", "RGB")],
)
def test_every_kind_of_picture_reads_as_a_viewer_shows_it(tmp_path, suffix, mode):
    Image.fromarray(PIXELS).convert(mode).save(path := tmp_path / f"a{suffix}")
    with Image.open(path) as image:
        assert np.abs(read(path) - np.asarray(image.convert("RGB"))).mean() < 0.5


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_honoured(tmp_path, suffix, orientation):
    image = Image.fromarray(PIXELS)
    image.getexif()[0x0112] = orientation
    image.save(path := tmp_path / f"a{suffix}", exif=image.getexif(), quality=98)
    assert np.abs(read(path) - np.asarray(ImageOps.exif_transpose(image))).mean() < 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "text"])
def test_a_bad_file_gets_one_line_and_the_others_finish(cli, tmp_path, suffix, damage):
    Image.fromarray(PIXELS).save("good.png")
    Image.fromarray(PIXELS).save(bad := tmp_path / f"bad{suffix}")
    whole = bad.read_bytes()
    bad.unlink()
    if damage != "missing":
        bad.write_bytes({"empty": b"", "truncated": whole[: len(whole) * 2 // 3], "text": b"hello, world"}[damage])
    complaint, summary = cli("detect", bad.name, "good.png", "-o", "out.csv", status=1).err.splitlines()
    assert complaint.startswith(f"error: {bad.name}: ")
    assert summary == "1 found in 1 picture: out.csv"


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 900_000, 900_000, 8, 2, 0, 0, 0))
    (tmp_path / "vast.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(PlanformError, match="900,000 x 900,000 px; the limit"):
        open_scene(tmp_path / "vast.png")


def test_folders_and_globs_give_each_picture_once(tmp_path):
    for name in ("a.JPG", "sub/b.png", "sub/._b.png", "notes.txt", "c[1].png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    sources = expand([tmp_path / "c[1].png", f"{tmp_path}/*.JPG", tmp_path, "nothing*.png"])
    assert [source.removeprefix(f"{tmp_path}/") for source in sources] == [
        "c[1].png",
        "a.JPG",
        "sub/b.png",
        "nothing*.png",
    ]


@pytest.mark.parametrize("width", [32, 90, 300])
def test_a_cut_is_centred_on_its_frame_at_every_level(width):
    pixels, chip = np.zeros((401, 403, 3), np.uint8), np.zeros((64, 64, 3), np.uint8)
    pixels[192:208, 208:224] = 255
    Pyramid(pixels).cut(view_matrices(np.array([[216, 200, width, 33.0]]), 64)[0], chip)
    centre = [np.average(axis + 0.5, weights=chip[..., 0]) for axis in np.indices((64, 64))]
    assert centre == pytest.approx([32, 32], abs=0.05)


def test_a_jpeg_with_a_sloppy_header_reads_but_one_with_damaged_pixels_does_not(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.jpg", quality=95, exif=b"Exif\0\0junkjunk")
    whole = path.read_bytes()
    path.write_bytes(whole[:20] + b"\0\0" + whole[20:])
    assert np.abs(read(path) - PIXELS).mean() < 2
    path.write_bytes(whole[:2000] + whole[3000:])
    with pytest.raises(PlanformError, match="Corrupt JPEG"):
        read(path)
