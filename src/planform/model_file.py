"""A model is one zip file: manifest.json, an ONNX graph for each network, and weights.safetensors.gz.

A float graph takes its weights as named inputs, so that they are stored once and serve training too.
An int8 graph carries its own.
"""

import gzip
import hashlib
import json
import math
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from planform.arrays import Array
from planform.errors import PlanformError, first_line
from planform.files import StrPath, atomic
from planform.geometry.boxes import Knows

FORMAT = 3
ROW_STEPS = ":steps"  # A compact matrix holds whole numbers of steps, and each row's step is under this suffix.
MODEL_IN_RUN = "model.planform"
WORKING_GSD = 0.3  # Metres a pixel, at which aircraft are 27 to 270 px.
MAX_MODEL_BYTES = 2**31
BUNDLED = Path(__file__).parent / "weights"
BUNDLED_NAMES = ("overhead", "photo")

_MANIFEST = "manifest.json"
_PLAIN_WEIGHTS = "weights.safetensors"  # In format 1.
_WEIGHTS = "weights.safetensors.gz"
_GZIP_FRAMING = 31  # zlib's `wbits` for a gzip header.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, AttributeError, TypeError, ValueError)


@dataclass(frozen=True)
class Architecture:
    """All that a family needs to build a finder's networks again."""

    name: str = "overhead"  # As `planform train --model` takes it.
    backbone: str | None = None
    width: int | None = None  # Channels of the feature pyramid and heads.
    size: str | None = None  # EfficientDet's d0, d1 ...
    fusion: int | None = None  # TransEffiDet's model number.


@dataclass(frozen=True)
class Naming:
    """A model's namer: what it tells apart, and how it is built."""

    classes: tuple[str, ...]
    backbone: str | None = None
    adviser: str | None = None  # The backbone of a slower classifier, which is asked where the first is unsure.
    temperature: float = 1.0  # Logits are divided by this, which makes their softmax a calibrated chance.
    sizes: list[list[float]] | None = None  # For each class: its length and span in metres, and their relative spreads.


@dataclass(frozen=True)
class Manifest:
    """What a model is: a finder of some family and, if it has one, a namer."""

    kind: str  # The family.
    architecture: Architecture
    classes: tuple[str, ...]  # The labels that it gives.
    knows: tuple[Knows, ...]  # For each class.
    working_gsd: float | None = None
    input_side: int | None = None  # Of a whole-picture model.
    calibration: tuple[float, float] = (1.0, 0.0)  # score = sigmoid(slope * logit + bias)
    namer: Naming | None = None
    gate: bool = False  # Whether a cascade has a gate, which spares its scout the empty ground.
    scout_threshold: float = 0.25  # What a cascade's scout must give a candidate for it to be inspected.
    settled_iou: float = 1.0  # Its inspector takes no third look if the first two agree better than this.
    role_power: float = 1.0  # How much the likeliest role's chance counts in a photograph's score.
    probes: dict[str, list[float]] = field(default_factory=dict)  # What each int8 graph answers to a test pattern.

    def __post_init__(self) -> None:
        if not self.classes or len(self.classes) != len(self.knows):
            raise ValueError("it must have classes, and say what each of them knows")
        if not all(isinstance(name, str) for name in self.classes):
            raise ValueError("its classes must be names")
        positive = self.calibration[0], self.working_gsd or 1, self.input_side or 1, self.role_power
        if not (0 < self.scout_threshold < 1 and 0 < self.settled_iou <= 1):
            raise ValueError("its thresholds must be between 0 and 1")
        if not all(0 < value < math.inf for value in positive) or not math.isfinite(self.calibration[1]):
            raise ValueError("a number in its manifest is out of range")

    @property
    def finder_classes(self) -> int:
        """With a namer, the finder only says that there is an aircraft."""
        return 1 if self.namer else len(self.classes)

    def to_json(self) -> str:
        """The text of manifest.json."""
        knows = [level.name.lower() for level in self.knows]
        return json.dumps({"format": FORMAT, **asdict(self), "knows": knows}, indent=2)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Reads every format that has been released."""
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise ValueError(f"its format, {stored['format']}, needs a newer Planform")
        if stored["format"] < 3:
            stored = _from_format_2(stored)
        slope, bias = stored["calibration"]
        namer = stored["namer"]
        return cls(
            kind=stored["kind"],
            architecture=Architecture(**stored["architecture"]),
            classes=tuple(stored["classes"]),
            knows=tuple(Knows[name.upper()] for name in stored["knows"]),
            working_gsd=stored["working_gsd"],
            input_side=stored["input_side"],
            calibration=(slope, bias),
            namer=namer and Naming(**namer | {"classes": tuple(namer["classes"])}),
            gate=stored.get("gate", False),
            scout_threshold=stored.get("scout_threshold", cls.scout_threshold),
            settled_iou=stored.get("settled_iou", cls.settled_iou),
            role_power=stored["role_power"],
            probes=stored["probes"],
        )


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 kept a photograph's classifiers in the architecture."""
    architecture = dict(stored["architecture"])
    backbone = architecture.pop("roles")
    adviser = architecture.pop("adviser", None)
    namer = backbone and {"classes": stored["classes"], "backbone": backbone, "adviser": adviser}
    if namer and architecture["name"] == "efficientdet":
        architecture["name"] = "photo"
    return {"role_power": 1.0, **stored, "architecture": architecture, "namer": namer, "probes": {}}


@dataclass(frozen=True)
class Model:
    """A model file's contents."""

    manifest: Manifest
    graphs: dict[str, bytes] = field(repr=False)
    packed_weights: bytes = field(repr=False)
    name: str = field(default="the model", compare=False)  # For messages.

    def weights(self) -> dict[str, Array]:
        """Every network's weights, with compact ones made float again."""
        from safetensors import SafetensorError
        from safetensors.numpy import load

        try:
            weights = load(self.packed_weights)
        except SafetensorError as error:
            raise self.unusable(first_line(error)) from None
        for steps in [name for name in weights if name.endswith(ROW_STEPS)]:
            matrix = steps.removesuffix(ROW_STEPS)
            weights[matrix] = weights[matrix] * weights.pop(steps)
        return weights

    def unusable(self, reason: str) -> PlanformError:
        """The error to raise when a part of the model proves to be damaged."""
        return PlanformError(f"{self.name}: not a usable Planform model: {reason}")

    @cached_property
    def digest(self) -> str:
        """Equal for equal models."""
        parts = [self.manifest.to_json().encode(), *self.graphs.values(), self.packed_weights]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def save(self, path: Path) -> None:
        """Write the model file."""
        # Weights have no repeats, and a zip's own search for them would cost a twentieth more space.
        gzipper = zlib.compressobj(wbits=_GZIP_FRAMING, strategy=zlib.Z_HUFFMAN_ONLY)
        with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), self.manifest.to_json())
            archive.writestr(zipfile.ZipInfo(_WEIGHTS), gzipper.compress(self.packed_weights) + gzipper.flush())
            for name, graph in self.graphs.items():
                archive.writestr(zipfile.ZipInfo(f"{name}.onnx"), graph, zipfile.ZIP_DEFLATED)


def model_path(name: StrPath) -> Path:
    """The file behind a bundled model's name, a model file's, or a run folder's."""
    if name in BUNDLED_NAMES:
        return BUNDLED / f"{name}.planform"
    path = Path(name)
    if not path.exists():
        bundled = ", ".join(BUNDLED_NAMES)
        raise PlanformError(f"{path}: no such model; name a model file, a run folder, or one of {bundled}")
    if not path.is_dir():
        return path
    if not (path / MODEL_IN_RUN).exists():
        advice = "if it is an unfinished run, finish it with planform train --resume"
        raise PlanformError(f"{path}: holds no model; {advice}")
    return path / MODEL_IN_RUN


def _read_archive(archive: zipfile.ZipFile, name: str) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
        raise ValueError("it unpacks to more than the limit of 2 GiB")
    manifest = Manifest.from_json(archive.read(_MANIFEST))
    members = archive.namelist()
    graphs = {member.removesuffix(".onnx"): archive.read(member) for member in members if member.endswith(".onnx")}
    if _PLAIN_WEIGHTS in members:
        return Model(manifest, graphs, archive.read(_PLAIN_WEIGHTS), name)
    with gzip.open(archive.open(_WEIGHTS)) as weights:
        return Model(manifest, graphs, weights.read(MAX_MODEL_BYTES), name)


def load_model(name: StrPath | Model) -> Model:
    """Read a bundled model, a model file or a run folder's model."""
    if isinstance(name, Model):
        return name
    path = model_path(name)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_archive(archive, str(path))
    except KeyError as error:
        reason = f"{error} is missing or unknown"
    except _DAMAGE as error:
        reason = first_line(error)
    raise PlanformError(f"{path}: not a usable Planform model: {reason}")
