"""Drawn helicopters: with one rotor, tandem or tilting ones; still, folded or turning. Measures are in fuselages."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planform.arrays import Floats
from planform.drawing.sprites import Part, Sprite, ellipse, mirrored, sprite_of

_BODY_HEIGHT = 0.11
_ROTOR_HEIGHT = 0.24
_CABIN_HEIGHTS = (0.07, 0.15)
_GLASS = np.array([35.0, 45, 60])
_BLADE_COUNTS = {2: 0.24, 3: 0.12, 4: 0.34, 5: 0.18, 6: 0.05, 7: 0.04, 8: 0.03}  # With how often each is drawn.
_FOLDED = 0.1
_TURNING = 0.08
_TANDEM = 0.1
_TILT_ROTOR = 0.06


class _Rotors:
    """The blades of one helicopter, which are all alike."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._chord = rng.uniform(0.016, 0.042)
        self._colour = np.full(3, rng.uniform(25, 90) if rng.random() < 0.45 else rng.uniform(90, 255))
        self._state = rng.choice(["folded", "turning", "still"], p=[_FOLDED, _TURNING, 1 - _FOLDED - _TURNING])

    def parts(self, hub: tuple[float, float], radius: float, count: int, folded_toward: float = 180) -> list[Part]:
        """One rotor."""
        angles = self._rng.uniform(0, 360) + np.arange(count) * 360 / count
        if self._state == "folded":
            angles = folded_toward + np.linspace(-1, 1, count) * self._rng.uniform(3, 12)
        elif count == 2 and self._rng.random() < 0.5:  # Two blades are tied down along the fuselage.
            angles = self._rng.normal(0, 8) + np.array([0, 180])

        turning = self._state == "turning"
        half_chord = self._chord * (2 if turning else 0.5)
        opacity = self._rng.uniform(0.25, 0.5) if turning else 1
        blade = mirrored([(half_chord / 2, 0), (half_chord, -0.2 * radius), (half_chord, -radius)])
        parts = [Part(ellipse(*hub, radius, radius), self._colour, _ROTOR_HEIGHT, opacity=0.12)] if turning else []
        for angle in np.radians(angles):
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            parts.append(Part(blade @ turn + hub, self._colour, _ROTOR_HEIGHT, opacity=opacity))
        return [*parts, Part(ellipse(*hub, 0.025, 0.025), self._colour * 0.7)]


def _body(outline: Floats, colour: Floats, bulge: float = 1) -> Part:
    return Part(outline, colour, _BODY_HEIGHT, bulge)


def _bar(half_width: float, front: float, back: float, x: float = 0) -> Floats:
    return np.asarray(mirrored([(half_width, front), (half_width, back)]) + np.array([x, 0]))


def _fittings(half_width: float, cabin: float, paint: Floats, rng: np.random.Generator) -> list[Part]:
    """Engines, exhausts, hatches and covers: pairs of paler and darker patches along the cabin."""
    parts = []
    for _ in range(rng.integers(6)):
        x, y = rng.uniform([0, 0.1], [half_width, cabin])
        half_sides = rng.uniform([0.008, 0.015], [0.035, 0.08])
        colour = (paint * rng.uniform(0.2, 1.3) + rng.uniform(0, 90)).clip(max=255)
        parts += [Part(ellipse(side * x, y, *half_sides), colour, bulge=rng.uniform(0.5, 1)) for side in (-1, 1)]
    return parts


def _single_rotor(paint: Floats, rng: np.random.Generator) -> list[Part]:
    half_width = rng.uniform(0.05, 0.12)
    cabin = rng.uniform(0.42, 0.62)
    boom = rng.uniform(0.016, 0.032)
    parts = []
    if rng.random() < 0.5:  # Skids.
        parts += [_body(_bar(0.006, 0.12, 0.42, side * half_width * 1.25), paint * 0.4, 0) for side in (-1, 1)]
    elif rng.random() < 0.6:  # Stub wings, or sponsons.
        parts.append(_body(_bar(half_width * rng.uniform(1.4, 2.4), 0.34, 0.34 + rng.uniform(0.06, 0.16)), paint, 0.5))

    stabiliser = rng.uniform(0.72, 0.93)
    nose = [(0.2 * half_width, 0), (0.7 * half_width, 0.04), (half_width, 0.14)]
    fuselage = mirrored([*nose, (half_width, 0.75 * cabin), (boom, cabin + 0.06), (0.6 * boom, 1)])
    trim = paint if rng.random() < 0.6 else rng.uniform(20, 255, 3)
    parts += [
        _body(_bar(rng.uniform(0.06, 0.13), stabiliser, stabiliser + 0.045), trim, 0.3),
        _body(_bar(0.005, 0.88, 1.02, 0.03), paint * 0.4, 0),  # The tail rotor.
        _body(fuselage, paint),
        Part(ellipse(0, rng.uniform(0.08, 0.12), 0.8 * half_width, 0.06), _GLASS, opacity=rng.uniform(0.3, 1)),
        Part(ellipse(0, 0.38, 0.6 * half_width, 0.14), trim * rng.uniform(0.6, 1)),
        *_fittings(half_width, cabin, paint, rng),
    ]
    blades = rng.choice(list(_BLADE_COUNTS), p=list(_BLADE_COUNTS.values()))
    return parts + _Rotors(rng).parts((0, rng.uniform(0.27, 0.36)), rng.uniform(0.46, 0.58), blades)


def _tandem(paint: Floats, rng: np.random.Generator) -> list[Part]:
    half_width = rng.uniform(0.08, 0.12)
    fuselage = mirrored([(0.03, 0), (0.8 * half_width, 0.08), (half_width, 0.25), (half_width, 0.85), (0.05, 1)])
    rotors = _Rotors(rng)
    radius = rng.uniform(0.52, 0.6)
    return [
        _body(ellipse(0, 0.78, 1.4 * half_width, 0.07), paint * 0.8, 0.6),
        _body(fuselage, paint),
        Part(ellipse(0, 0.04, 0.05, 0.03), _GLASS),
        *rotors.parts((0, 0.13), radius, 3),
        *rotors.parts((0, 0.9), radius, 3, folded_toward=0),
    ]


def _tilt_rotor(paint: Floats, rng: np.random.Generator) -> list[Part]:
    reach = rng.uniform(0.38, 0.42)
    rotors = _Rotors(rng)
    parts = [
        _body(ellipse(0, 0.46, 0.13, 0.2), paint * 0.9, 0.6),
        _body(mirrored([(0.02, 0), (0.07, 0.1), (0.07, 0.65), (0.04, 1)]), paint),
        _body(_bar(0.16, 0.87, 1), paint, 0.4),
        _body(_bar(reach, 0.33, 0.47), paint, 0.7),
    ]
    for side in (-1, 1):
        parts.append(_body(ellipse(side * reach, 0.38, 0.045, 0.08), paint))
        parts += rotors.parts((side * reach, 0.36), 0.33, 3, folded_toward=-90 * side)
    return parts


def _parts(rng: np.random.Generator) -> Sequence[Part]:
    paints = [
        np.full(3, rng.uniform(200, 255)),
        np.full(3, rng.uniform(80, 170)),
        np.array([70, 78, 55]) * rng.uniform(0.5, 1.5),  # Olive.
        np.full(3, rng.uniform(20, 70)),
        np.full(3, rng.uniform(190, 255)),
        rng.uniform(10, 240, 3),
    ]
    paint = paints[rng.integers(len(paints))]
    layout = rng.random()
    if layout < _TANDEM:
        return _tandem(paint, rng)
    return _tilt_rotor(paint, rng) if layout < _TANDEM + _TILT_ROTOR else _single_rotor(paint, rng)


def draw_helicopter(size: float, shadow: Floats, rng: np.random.Generator) -> Sprite:
    """A painted helicopter whose box, blades and all, is `size` px long or wide."""
    sprite = sprite_of(_parts(rng), size, shadow)
    # A cabin is as tall as it is wide, so in a low sun its shadow is broad, and may show more than the helicopter does.
    body = next(mask for mask, height in sprite.decks if height == _BODY_HEIGHT)
    return replace(sprite, decks=[*sprite.decks, *((body, height) for height in _CABIN_HEIGHTS)])
