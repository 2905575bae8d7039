"""Drawn fixed-wing aircraft of every kind. All measures are in lengths, from the nose at 0 to the tail at 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from planform.arrays import Floats
from planform.drawing.sprites import USUAL_FIN, Part, Sprite, ellipse, mirrored, sprite_of

Range = tuple[float, float]

_BODY_HEIGHT = 0.1
_LOW_WING = 0.08
_HIGH_WING = 0.12
_GLASS = np.array([50.0, 55, 65])


@dataclass(frozen=True, kw_only=True)
class Design:
    """The proportions of some related types. Each aircraft takes its own from these ranges."""

    span: Range
    body: Range  # Half the fuselage's width.
    nose: float = 0.13  # Where the fuselage reaches that.
    root: Range  # Where the wing's leading edge meets the axis.
    root_chord: Range
    tip_chord: Range = (0.03, 0.045)
    sweep: Range  # Of the leading edge, in degrees.
    wing_height: float = _LOW_WING
    tailplane: Range = (0.16, 0.19)  # Half its span.
    strake: Range = (0, 0)  # How far forward the wing's root is drawn out.
    wing_engines: tuple[float, ...] = ()  # In half spans from the axis.
    engine: Range = (0.02, 0.024)  # Half its width.
    rear_engines: Range | None = None  # Where they start and end.
    propellers: bool = False
    rotodome: Range | None = None  # How far back it is, and its radius.


_TWINJET = Design(
    span=(0.78, 1.05),
    body=(0.044, 0.056),
    root=(0.31, 0.37),
    root_chord=(0.21, 0.25),
    sweep=(27, 34),
    wing_engines=(0.32,),
    engine=(0.026, 0.032),
)
_QUADJET = replace(_TWINJET, span=(0.85, 1.1), root=(0.25, 0.3), root_chord=(0.26, 0.31), sweep=(35, 41))
_QUADJET = replace(_QUADJET, wing_engines=(0.38, 0.67), engine=(0.019, 0.023))
_TANKER = replace(_QUADJET, span=(0.93, 1.0), body=(0.041, 0.046), sweep=(36, 38), wing_engines=(0.41, 0.7))
_AIRLIFTER = Design(
    span=(0.9, 1.1),
    body=(0.052, 0.066),
    root=(0.23, 0.29),
    root_chord=(0.2, 0.24),
    tip_chord=(0.05, 0.07),
    sweep=(26, 30),
    wing_height=_HIGH_WING,
    wing_engines=(0.3, 0.52),
)
_TURBOPROP = Design(
    span=(0.87, 1.2),
    body=(0.042, 0.058),
    root=(0.36, 0.42),
    root_chord=(0.1, 0.13),
    tip_chord=(0.05, 0.06),
    sweep=(1, 5),
    wing_height=_HIGH_WING,
    tailplane=(0.14, 0.18),
    wing_engines=(0.3,),
    propellers=True,
)
_PROP_TRANSPORT = replace(_TURBOPROP, span=(1.1, 1.38), body=(0.06, 0.072), root=(0.32, 0.36), root_chord=(0.14, 0.17))
_PROP_TRANSPORT = replace(_PROP_TRANSPORT, tip_chord=(0.06, 0.09), tailplane=(0.2, 0.27), wing_engines=(0.25, 0.5))
_LIGHT_SINGLE = Design(
    span=(1.2, 1.5),
    body=(0.06, 0.075),
    nose=0.1,
    root=(0.22, 0.3),
    root_chord=(0.18, 0.22),
    tip_chord=(0.11, 0.18),
    sweep=(0, 3),
    wing_height=0.2,
    tailplane=(0.2, 0.25),
)
_LIGHT_TWIN = replace(_LIGHT_SINGLE, span=(1.15, 1.4), nose=0.24, root=(0.3, 0.35), tip_chord=(0.08, 0.11))
_LIGHT_TWIN = replace(_LIGHT_TWIN, wing_height=0.12, wing_engines=(0.32,), engine=(0.035, 0.045), propellers=True)
_FIGHTER = Design(
    span=(0.58, 0.78),
    body=(0.05, 0.1),
    nose=0.42,
    root=(0.38, 0.47),
    root_chord=(0.3, 0.4),
    tip_chord=(0.05, 0.1),
    sweep=(30, 47),
    tailplane=(0.18, 0.24),
    strake=(0.05, 0.22),
)
_DELTA = replace(_FIGHTER, span=(0.52, 0.7), root=(0.3, 0.38), root_chord=(0.54, 0.6), sweep=(53, 58), tailplane=(0, 0))
_SWING_WING = replace(_FIGHTER, span=(0.85, 1.03), body=(0.035, 0.05), nose=0.2, root=(0.48, 0.54), sweep=(15, 24))
_SWING_WING = replace(_SWING_WING, root_chord=(0.15, 0.18), tip_chord=(0.04, 0.05), tailplane=(0.13, 0.16))
_SWING_WING = replace(_SWING_WING, strake=(0.22, 0.32), rear_engines=(0.58, 0.78), engine=(0.03, 0.035))
_HEAVY_BOMBER = replace(_QUADJET, span=(1.0, 1.17), body=(0.03, 0.036), root=(0.18, 0.28), root_chord=(0.19, 0.23))
_HEAVY_BOMBER = replace(_HEAVY_BOMBER, tip_chord=(0.05, 0.08), sweep=(35, 37), wing_engines=(0.36, 0.64))

DESIGNS = {
    "twinjet": [_TWINJET],
    "quadjet": [_QUADJET],
    "rearjet": [
        Design(
            span=(0.66, 0.82),
            body=(0.037, 0.049),
            root=(0.42, 0.48),
            root_chord=(0.17, 0.21),
            sweep=(25, 34),
            tailplane=(0.12, 0.15),
            rear_engines=(0.71, 0.84),
        )
    ],
    "bizjet": [
        Design(
            span=(0.9, 1.1),
            body=(0.046, 0.06),
            nose=0.19,
            root=(0.36, 0.44),
            root_chord=(0.19, 0.25),
            tip_chord=(0.045, 0.06),
            sweep=(8, 35),
            tailplane=(0.17, 0.21),
            rear_engines=(0.6, 0.78),
            engine=(0.03, 0.036),
        )
    ],
    "turboprop": [_TURBOPROP],
    "light-single": [_LIGHT_SINGLE],
    "light-twin": [_LIGHT_TWIN],
    "fighter": [_FIGHTER, _FIGHTER, _DELTA],
    "bomber": [
        _HEAVY_BOMBER,
        replace(_HEAVY_BOMBER, wing_engines=(0.25, 0.48), propellers=True),
        _SWING_WING,
        replace(_SWING_WING, span=(0.53, 0.65), root=(0.38, 0.44), root_chord=(0.3, 0.36), sweep=(58, 63)),
    ],
    "jet-transport": [_AIRLIFTER, _AIRLIFTER, _TANKER],
    "prop-transport": [_PROP_TRANSPORT],
    "early-warning": [
        replace(_TANKER, rotodome=(0.67, 0.1)),
        replace(_AIRLIFTER, rotodome=(0.56, 0.11)),
        replace(_PROP_TRANSPORT, rotodome=(0.55, 0.11)),
        replace(_PROP_TRANSPORT, span=(1.38, 1.42), wing_engines=(0.28,), rotodome=(0.58, 0.2)),
    ],
}
_FLYING_WINGS = 0.3  # The share of bombers that have no fuselage or tail.


def _both_sides(outline: Floats) -> list[Floats]:
    return [outline, outline * [-1, 1]]


def _pod(x: float, front: float, back: float, half_width: float) -> Floats:
    half = [(0.7 * half_width, front), (half_width, 0.7 * front + 0.3 * back), (0.6 * half_width, back)]
    return np.asarray(mirrored(half) + np.array([x, 0]))


def _wing(design: Design, half_span: float, rng: np.random.Generator) -> Floats:
    """Its right-hand half, from the root's leading edge round the tip to the root's trailing edge."""
    root = rng.uniform(*design.root)
    tip = min(root + half_span * np.tan(np.radians(rng.uniform(*design.sweep))), 0.93)
    root_back = root + rng.uniform(*design.root_chord)
    tip_back = tip + rng.uniform(*design.tip_chord)
    kink_back = root_back + (tip_back - root_back) * (0.05 if tip_back > root_back else 0.35)
    return np.array([(0, root), (half_span, tip), (half_span, tip_back), (0.35 * half_span, kink_back), (0, root_back)])


def _engines(design: Design, wing: Floats, body: float, rng: np.random.Generator) -> list[Floats]:
    half_width = rng.uniform(*design.engine)
    outlines = []
    for share in design.wing_engines:
        x, leading_edge = wing[0] + share * (wing[1] - wing[0])
        front = leading_edge - rng.uniform(2.8, 4) * half_width
        outlines.append(_pod(x, front, leading_edge + (3 if design.propellers else 1) * half_width, half_width))
        if design.propellers and rng.random() < 0.6:
            outlines.append(ellipse(x, front, 3 * half_width, 0.004))
    if design.rear_engines:
        outlines.append(_pod(body + 0.8 * half_width, *design.rear_engines, half_width))
    return [side for outline in outlines for side in _both_sides(outline)]


def _fuselage(design: Design, body: float) -> Floats:
    light = design.span[0] > 1.12 and not design.wing_engines
    taper = 0.42 if light else 0.72
    tail = 0.6 * body if design.strake[1] else 0.012
    nose = [(0.1 * body, 0), (0.5 * body, 0.22 * design.nose), (0.85 * body, 0.6 * design.nose), (body, design.nose)]
    return mirrored([*nose, (body, taper), (tail, 0.99)])


def _parts(design: Design, span: float | None, rng: np.random.Generator) -> Sequence[Part]:
    half_span = (span or rng.uniform(*design.span)) / 2
    body = rng.uniform(*design.body)
    white = np.full(3, rng.uniform(232, 255))
    metal = white * rng.uniform(0.74, 1)
    livery = rng.uniform(20, 220, 3)

    wing = _wing(design, half_span, rng)
    surfaces = [mirrored(wing.tolist())]
    if strake := rng.uniform(*design.strake):
        x, y = wing[0] + 0.3 * (wing[1] - wing[0])
        surfaces.append(mirrored([(0.5 * body, wing[0, 1] - strake), (x, y), (0, y)]))
    if reach := rng.uniform(*design.tailplane):
        swept = reach * np.tan(np.radians(min(design.sweep[1] + 5, 40)))
        chord = 0.07 if design.sweep[1] < 10 else 0.04
        surfaces.append(mirrored([(0, 1 - chord - swept - 0.02), (reach, 1 - chord), (reach, 1), (0, 1 - swept / 4)]))

    wings = [Part(outline, metal, design.wing_height, bulge=0.2) for outline in surfaces]
    engine_colour = livery if rng.random() < 0.3 else metal
    engines = [Part(outline, engine_colour, _LOW_WING, bulge=0.6) for outline in _engines(design, wing, body, rng)]
    fuselage = Part(_fuselage(design, body), white, _BODY_HEIGHT, bulge=1)
    canopy = (
        (0.23, 0.028, 0.07) if design.nose > 0.3 else (max(0.45 * design.nose, wing[0, 1] - 0.28), 0.6 * body, 0.01)
    )
    details = [
        Part(ellipse(0, *canopy), _GLASS, opacity=rng.uniform(0.3, 1)),
        Part(mirrored([(0.002, 0.78), (0.012, 0.86), (0.007, 0.99)]), livery),
    ]
    if design.rotodome:
        back, radius = design.rotodome
        dome = np.full(3, rng.choice([45, 130, 240]))
        details.append(Part(ellipse(0, back, radius, radius), dome, 2 * _BODY_HEIGHT, bulge=1))
        details.append(Part(ellipse(0, back, *rng.permutation([radius, radius / 4])), white))
    if design.wing_height > _LOW_WING:
        return [*engines, fuselage, *(part._replace(bulge=0.8) for part in wings), *details]
    return [*engines, *wings, fuselage, *details]


def _flying_wing(rng: np.random.Generator) -> Sequence[Part]:
    half_span = rng.uniform(0.8, 1.27)
    teeth = (
        [(0.85, 0.92), (0.46, 0.62), (0.3, 0.82), (0.17, 0.7)] if rng.random() < 0.7 else [(0.85, 0.95), (0.35, 0.7)]
    )
    trailing_edge = [(share * half_span, back / 0.92) for share, back in teeth]
    white = np.full(3, 240.0)
    humps = [ellipse(x, y, width, 0.25) for x, y, width in ((0, 0.4, 0.11), (0.22, 0.52, 0.07), (-0.22, 0.52, 0.07))]
    wing = Part(mirrored([(0, 0), (half_span, 0.85), *trailing_edge, (0, 0.93)]), white, 0.16, bulge=0.3)
    return [wing, *(Part(hump, white * rng.uniform(0.85, 1), bulge=1) for hump in humps)]


def draw_plane(kind: str, size: float, shadow: Floats, rng: np.random.Generator, span: float | None = None) -> Sprite:
    """A white aircraft of a kind, `size` px long or wide. `span` is in lengths; by default it is usual for the kind."""
    if kind == "bomber" and span is None and rng.random() < _FLYING_WINGS:
        return sprite_of(_flying_wing(rng), size, shadow)
    design = DESIGNS[kind][rng.integers(len(DESIGNS[kind]))]
    return sprite_of(_parts(design, span, rng), size, shadow, USUAL_FIN)
