"""Real ground with aircraft put on it, for what the labelled pictures have too little of.

That is helicopters with rotors, rare shapes, grey and dark paint, tight rows, and long dark shadows beside boxes that
are exactly known. Decoys are put down in the same way, so that being pasted is no clue.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planform.aircraft.kinds import HELICOPTER, NAMES
from planform.arrays import Floats, Pixels
from planform.drawing.helicopters import draw_helicopter
from planform.drawing.planes import DESIGNS, draw_plane
from planform.drawing.sprites import Light, Part, Sprite, ellipse, mirrored, sprite_of, stamp
from planform.geometry.boxes import sizes, transform_points
from planform.geometry.overlap import box_iou
from planform.imagery.pyramid import resize, view_matrices
from planform.imagery.scene import Window
from planform.training.augmentation.copies import compressed, with_scraps_difficult
from planform.training.augmentation.crops import Cropper
from planform.training.augmentation.cutouts import can_be_cut_out, cut_out
from planform.training.augmentation.sampling import WeightedSampler, log_uniform
from planform.training.store import DIFFICULT, Maker, Objects, Store

_SIDE = 384
_WEIGHT_OF_ALL = 0.27  # Staged pictures together count as this many times the others.
_GROUND_SIZES = (25, 150)  # Of the real aircraft that the ground is cut round.
_GROUPS_A_PICTURE = (5, 10)
_PLACES_TRIED = (2, 4, 8)
_BUSIEST_GROUND = 50  # Its standard deviation, in grey levels.
_LEAST_CHANGE = 8  # An aircraft must change its box by this many grey levels, and by
_CHANGE_PER_TEXTURE = 0.45  # this much of the ground's own deviation, or it is too faint to be a target.
_CAST = {"helicopter": 0.3, "drawn": 0.24, "cut out": 0.28, "decoy": 0.18}
_SIZES = {"helicopter": (30, 130), "drawn": (22, 170), "cut out": (18, 150), "decoy": (12, 90)}
_PALMS = 0.5  # Of the decoys.
_DARK_PALMS = 0.8
_TRUNKS = 0.65
_SUPERSAMPLE = 3
_TRIES = 12
_IN_A_ROW = 0.4
_ON_A_PAD = 0.3
_EMPTY_PADS = 0.15  # The share of pictures with a pad that is only a decoy.
_CLEARANCE = 0.12  # The IoU up to which boxes may overlap, as wing tips interleave.
_DRAWN_TRUST = 0.8
_LONGEST_SHADOW = 1.7  # For a height of 1: the sun is 30 degrees up.
_MOST_BLUR = 0.9


class _Actor(NamedTuple):
    sprite: Sprite
    name: str | None  # None for a decoy.
    trust: float = _DRAWN_TRUST


def _paint(ground: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Gains that repaint a white aircraft: white, grey, nearly the ground's colour, dark, coloured or camouflaged."""
    like_ground = ground / 225 * (1 + rng.choice([-1, 1]) * rng.uniform(0.12, 0.35))
    blotches = resize(rng.uniform(0.6, 1.25, (6, 6, 1)).astype(np.float32), shape[1], shape[0])[..., None]
    paints = [
        np.full(3, rng.uniform(0.88, 1.05)),
        rng.uniform(0.45, 0.8) * np.array([0.95, 1, 1.05]),
        rng.uniform(0.35, 0.6) * np.array([0.92, 1, 1.08]),
        like_ground,
        rng.uniform(0.12, 0.35) * rng.uniform(0.85, 1.15, 3),
        rng.uniform(0.25, 1, 3),
        rng.uniform(0.3, 0.6) * np.array([1, 1.02, 0.8]) * blotches,
    ]
    return np.asarray(paints[rng.choice(len(paints), p=[0.24, 0.2, 0.16, 0.14, 0.12, 0.06, 0.08])])


def _palm(size: float, shadow: Floats, rng: np.random.Generator) -> Sprite:
    """A palm or its shadow, or a crack: thin bent spokes like a rotor's, with no body under them."""
    colour = np.full(3, rng.uniform(50, 120) if rng.random() < _DARK_PALMS else 240)
    along = np.linspace(0, 1, 5)
    count = rng.integers(5, 15)
    spokes = [
        along * rng.uniform(0.25, 0.5) * np.exp(1j * (angle + along * rng.normal(0, 0.3)))
        for angle in (np.arange(count) + rng.normal(0, 0.3, count)) * 2 * np.pi / count
    ]
    spokes += [along * 1j * rng.uniform(0.45, 0.9)] if rng.random() < _TRUNKS else []
    half_width = rng.uniform(0.006, 0.02)
    parts = []
    for spoke in spokes:
        aside = 1j * spoke[-1] / abs(spoke[-1]) * half_width * (1 - along / 2)
        parts.append(
            Part(np.concatenate([spoke + aside, (spoke - aside)[::-1]]).view(float).reshape(-1, 2), colour, 0.01)
        )
    return sprite_of(parts, size, shadow)


def _decoy(size: float, shadow: Floats, rng: np.random.Generator) -> Sprite:
    """A palm, a cross, a wind turbine, a tee, a heap of blocks or a boat."""
    if rng.random() < _PALMS:
        return _palm(size, shadow, rng)
    white = np.full(3, 240.0)
    thickness = rng.uniform(0.04, 0.2)
    height = rng.uniform(0.01, 0.15)
    bar = mirrored([(thickness, -0.5), (thickness, 0.5)])
    turns = np.exp(2j * np.pi * np.arange(3) / 3)
    spokes = [((bar[:, 0] / 2 + 1j * (bar[:, 1] / 2 - 0.25)) * turn).view(float).reshape(-1, 2) for turn in turns]
    shapes = [
        [bar, bar[:, ::-1] * rng.uniform(0.6, 1)],
        [bar, bar[:, ::-1]],
        spokes,
        [bar, bar[:, ::-1] * [rng.uniform(0.4, 1), 1] + [0, 0.5 - thickness]],
        [bar[:, :: rng.choice([-1, 1])] * rng.uniform(0.3, 1) + rng.uniform(-0.3, 0.3, 2) for _ in range(5)],
        [ellipse(0, 0, 0.16, 0.5), bar * [0.6, 0.4]],
    ]
    parts = [Part(outline, white * rng.uniform(0.85, 1), height, 1) for outline in shapes[rng.integers(len(shapes))]]
    return sprite_of(parts, size, shadow)


def _paint_pad(pixels: Pixels, centre: Floats, size: float, heading: float, rng: np.random.Generator) -> None:
    """A helipad's ring or square, and perhaps its H."""
    half = size * rng.uniform(0.3, 0.65)
    ring = ellipse(0, 0, 1, 1) if rng.random() < 0.6 else mirrored([(1, -1), (1, 1)])
    letter = np.array([(-3, -4), (-3, 4), (-3, 0), (3, 0), (3, 4), (3, -4), (3, 0), (-3, 0)]) / 12
    [to_picture] = view_matrices(np.array([[*centre, 2 * half, heading]]), 2)
    lines = [transform_points(line + 1, to_picture).astype(np.int32) for line in [ring, letter][: rng.integers(1, 3)]]
    colour = (235, 235, 235) if rng.random() < 0.5 else (215, 180, 70)
    painted = cv2.polylines(pixels.copy(), lines, True, colour, int(size // 60) + 1, cv2.LINE_AA)
    wear = rng.uniform(0.1, 0.7)
    cv2.addWeighted(painted, 1 - wear, pixels, wear, 0, pixels)


def _texture(ground: Pixels) -> float:
    return float(ground[::2, ::2, 1].std())


class _Stage:
    """One picture while it is being made."""

    def __init__(self, pixels: Pixels, real: Objects, rng: np.random.Generator) -> None:
        self.pixels = pixels
        self.parts = [real]
        self._rng = rng
        self._taken = real.boxes
        toward = np.exp(2j * np.pi * rng.random()) * rng.uniform(0.1, _LONGEST_SHADOW)
        self.light = Light(np.array([toward.real, toward.imag]), rng.uniform(0.3, 0.95), rng.uniform(0.1, _MOST_BLUR))

    def _ground_at(self, centre: Floats, size: float) -> Pixels:
        return self.pixels[Window.around(centre).grown(int(size / 2)).within(Window(0, 0, _SIDE, _SIDE)).slices]

    def _is_free(self, box: Floats) -> bool:
        size = float(sizes(box))
        if (np.abs(box[:2] - _SIDE / 2) > _SIDE / 2 - 0.3 * size).any():
            return False
        ground = self._ground_at(box[:2], size)
        if ground[::3, ::3].any(2).mean() < 0.95 or _texture(ground) > _BUSIEST_GROUND:
            return False
        apart = np.linalg.norm(self._taken[:, :2] - box[:2], axis=1) > 0.45 * self._taken[:, 2:4].min(1)
        return bool(apart.all() and (box_iou(self._taken, box) < _CLEARANCE).all())

    def open_ground(self, size: float) -> Floats | None:
        """The plainest of a few places that is free."""
        centres = self._rng.uniform(0.3 * size, _SIDE - 0.3 * size, (self._rng.choice(_PLACES_TRIED), 2))
        plainest_first = sorted(centres, key=lambda centre: _texture(self._ground_at(centre, size)))
        return next((centre for centre in plainest_first if self._is_free(np.array([*centre, size, size, 0]))), None)

    def place(self, actor: _Actor, centre: Floats, size: float, heading: float) -> None:
        """Put down one of the actor, or a row of it."""
        rng = self._rng
        sprite = actor.sprite
        if actor.name == HELICOPTER and rng.random() < _ON_A_PAD:
            _paint_pad(self.pixels, centre, size, heading, rng)
        if actor.name != HELICOPTER:
            ground = self._ground_at(centre, size).mean((0, 1))
            sprite = sprite.tinted(_paint(ground, sprite.rgba.level(0).shape, rng))
        length, span = np.array([sprite.length, sprite.span]) * size / max(sprite.length, sprite.span)

        count = rng.integers(2, 7) if rng.random() < (_IN_A_ROW if actor.name else 2 * _IN_A_ROW) else 1
        pitch = max(span, 0.4 * length) * rng.uniform(0.82, 1.5)
        step = pitch * np.exp(1j * np.radians(heading + rng.choice([0, rng.uniform(-35, 35)])))
        for index in range(count):
            place = centre + index * np.array([step.real, step.imag])
            box = np.array([*place, length, span, (heading + rng.normal(0, 2)) % 360])
            if not self._is_free(box):
                return
            before = self._ground_at(place, size).astype(np.float32)
            stamp(self.pixels, sprite, box, self.light)
            self._taken = np.vstack([self._taken, box])
            if actor.name:
                label = Objects.aircraft(box[None], [actor.name], np.array([actor.trust]))
                change = np.sqrt(np.mean((self._ground_at(place, size) - before) ** 2))
                if change < max(_LEAST_CHANGE, _CHANGE_PER_TEXTURE * _texture(before)):
                    label.class_ids[:] = DIFFICULT
                self.parts.append(label)


class _Casting:
    """Chooses what to put down."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._real = store.objects.keep(can_be_cut_out(store.objects))
        # Rare kinds gain most from new paint and new ground.
        self._sampler = WeightedSampler(np.bincount(self._real.name_ids)[self._real.name_ids] ** -0.5)

    def actor(self, role: str, size: float, shadow: Floats, rng: np.random.Generator) -> _Actor | None:
        """None if no aircraft could be cut out."""
        fine = _SUPERSAMPLE * size
        if role == "helicopter":
            return _Actor(draw_helicopter(fine, shadow, rng), HELICOPTER)
        if role == "decoy":
            return _Actor(_decoy(fine, shadow, rng), None)
        if role == "drawn":
            kind = str(rng.choice([*DESIGNS, "bomber", "fighter", "jet-transport"]))
            return _Actor(draw_plane(kind, fine, shadow, rng), kind)
        for index in self._sampler.draw(rng, _TRIES) if len(self._real.boxes) else ():
            box = self._real.boxes[index]
            if sizes(box) > size / 1.5 and (sprite := cut_out(self._store.pyramids[self._real.pictures[index]], box)):
                return _Actor(sprite, NAMES[self._real.name_ids[index]], self._real.trust[index])
        return None


def staged_scenes(store: Store, count: int, seed: int) -> Maker:
    """Crops of the store's pictures, with their own aircraft, and with more put down."""
    cropper = Cropper(store, _SIDE, _GROUND_SIZES, background=0.35)
    casting = _Casting(store)

    def make(index: int) -> tuple[Pixels, Objects]:
        rng = np.random.default_rng([seed, 4, index])
        crops = cropper(rng, 2)
        fuller = crops.pixels[:, ::8, ::8].any(3).sum((1, 2)).argmax()
        stage = _Stage(crops.pixels[fuller], crops.objects.keep(crops.objects.pictures == fuller), rng)
        if rng.random() < _EMPTY_PADS:
            _paint_pad(
                stage.pixels, rng.uniform(0, _SIDE, 2), rng.uniform(*_SIZES["helicopter"]), rng.uniform(0, 90), rng
            )
        for role in rng.choice(list(_CAST), rng.integers(*_GROUPS_A_PICTURE), p=list(_CAST.values())):
            [size] = log_uniform(rng, *_SIZES[role], 1)
            heading = rng.uniform(0, 360)
            centre = stage.open_ground(size)
            if centre is not None and (actor := casting.actor(role, size, stage.light.seen_from(heading), rng)):
                stage.place(actor, centre, size, heading)
        objects = with_scraps_difficult(Objects.joined(stage.parts), _SIDE)
        return compressed(stage.pixels, int(rng.integers(45, 96))), objects

    return Maker(count, _SIDE, make, weight=_WEIGHT_OF_ALL * store.weights.sum() / max(count, 1))
