"""Text, markers and grid lines as maps print them on imagery, and as paint lays them on the ground.

Bright strokes that cross look like wings, so networks must be shown plenty that are not.
"""

import importlib.util
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from planform.arrays import Floats, Pixels
from planform.geometry.boxes import sizes
from planform.imagery.pyramid import resize

_EM = 48
_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSerif", "DejaVuSansMono-Bold")
_LATIN = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+*#&©°'\"/"
_SCRIPTS = (_LATIN, _LATIN, "0123456789°'.NEWS+xXTtf4", "БГДЖЗИЛФЦЧШЩЮЯжфдλπΣΨΩψχ", "ابجحسشصطعفقكلمنهويאבגדהטלמעצשת")
_MARKERS = "+×†‡★☆✚✕✖✦✱✳▲►◆●■◎⊕⊗↑→⇧➤⚑⚓☩♣♠"


@cache
def _glyph(font: str, character: str) -> Pixels:
    matplotlib = importlib.util.find_spec("matplotlib")  # It carries DejaVu, so every machine draws the same.
    assert matplotlib is not None
    face = ImageFont.truetype(Path(str(matplotlib.origin)).parent / f"mpl-data/fonts/ttf/{font}.ttf", _EM * 0.85)
    mask = Image.new("L", (int(face.getlength(character)) + 2, _EM))
    ImageDraw.Draw(mask).text((1, 0), character, 255, face)
    return np.asarray(mask)


def _stroke_glyph(rng: np.random.Generator, weight: int) -> Pixels:
    """Strokes in a square, like a Chinese, Japanese or Korean character, which DejaVu lacks."""
    mask = np.zeros((_EM, _EM), np.uint8)
    for _ in range(rng.integers(3, 10)):
        near, far, place = rng.integers([4, 26, 6], [20, 44, 42]).tolist()
        strokes = [(near, place, far, place), (place, near, place, far), (24, near, place, 43)]
        x0, y0, x1, y1 = strokes[rng.integers(3)]
        cv2.line(mask, (x0, y0), (x1, y1), (255,), weight, cv2.LINE_AA)
    return mask


def _mark(rng: np.random.Generator) -> Pixels:
    kind = rng.random()
    if kind < 0.2:
        return _glyph("DejaVuSans", _MARKERS[rng.integers(len(_MARKERS))])
    if kind < 0.5:
        weight = int(rng.integers(2, 6))
        return np.hstack([_stroke_glyph(rng, weight) for _ in range(rng.integers(1, 6))])
    script = _SCRIPTS[rng.integers(len(_SCRIPTS))]
    font = _FONTS[rng.integers(len(_FONTS) if script is _LATIN else 2)]
    return np.hstack([_glyph(font, script[i]) for i in rng.integers(len(script), size=rng.integers(1, 10))])


def add_overlays(pixels: Pixels, aircraft: Floats, rng: np.random.Generator) -> Pixels:
    """A copy with marks all over it. Small marks may cross an aircraft; none is large enough to hide one."""
    pixels = pixels.copy()
    height, width = pixels.shape[:2]
    if rng.random() < 0.3:
        gap, colour = int(rng.integers(60, 300)), rng.choice([0, 255], 3, p=[0.2, 0.8])
        pixels[rng.integers(gap) :: gap] = pixels[:, rng.integers(gap) :: gap] = colour
    for _ in range(max(width * height // 14_000, 1)):
        mask, em = _mark(rng), np.exp(rng.uniform(np.log(11), np.log(70)))
        mask = resize(mask, max(round(mask.shape[1] * em / _EM), 1), round(em))
        mask = cv2.copyMakeBorder(mask, 2, 2, 2, 2, cv2.BORDER_CONSTANT)[:height, :width]
        extent = np.array(mask.shape[::-1])
        left, top = rng.integers(np.array([width, height]) - extent + 1)
        reach = extent / 2 + sizes(aircraft)[:, None] * 0.4
        covered = (np.abs(aircraft[:, :2] - (left, top) - extent / 2) < reach).all(1)
        if (sizes(aircraft)[covered] < em * 3.5).any():
            continue
        patch = pixels[top : top + extent[1], left : left + extent[0]]
        ink = np.full(3, rng.uniform(220, 255)) if rng.random() < 0.7 else rng.uniform(0, 255, 3)
        cover = mask[..., None] * np.float32(rng.uniform(0.6, 1.3) / 255)
        if rng.random() < 0.6:  # The dark halo that keeps a label legible.
            patch[:] = patch * (1 - cv2.dilate(mask, np.ones((3, 3), np.uint8))[..., None] / 290)
        patch[:] = patch + (ink - patch) * cover.clip(max=1)
    return pixels
