"""A model is one zip file: manifest.json, an ONNX graph for each network, and weights.safetensors.

A float graph takes its weights as named inputs, so that they are stored once and serve training too.
An int8 graph carries its own.
"""

import gzip
import hashlib
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from planform.arrays import Array
from planform.errors import PlanformError, first_line
from planform.files import StrPath, atomic
from planform.geometry.boxes import Knows

FORMAT = 2  # Only compact models and those that name roles need it; the others are written as 1.
ROW_STEPS = ":steps"  # A compact matrix holds whole numbers of steps, and each row's step is under this suffix.
_WEIGHTS = "weights.safetensors"
MODEL_IN_RUN = "model.planform"
WORKING_GSD = 0.3  # Metres a pixel, at which aircraft are 27 to 270 px.
MAX_MODEL_BYTES = 2**31
BUNDLED = Path(__file__).parent.parent / "weights"
Kind = Literal["cascade", "windowed", "whole"]


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build the networks again."""

    name: str = "overhead"
    backbone: str | None = None
    width: int | None = None  # Channels of the feature pyramid and heads.
    size: str | None = None  # EfficientDet's d0, d1 ...
    fusion: int | None = None  # TransEffiDet's model number.
    roles: str | None = None  # The backbone of a classifier that names each aircraft from its own chip.
    adviser: str | None = None  # The backbone of a slower classifier, which is asked where that one is unsure.

    @property
    def kind(self) -> Kind:
        return "cascade" if self.name == "overhead" else "windowed" if self.name.startswith("retinanet") else "whole"


@dataclass(frozen=True)
class Manifest:
    architecture: Architecture
    classes: tuple[str, ...]
    knows: tuple[Knows, ...]  # For each class.
    working_gsd: float | None = None
    input_side: int | None = None  # Of a whole-picture model.
    calibration: tuple[float, float] = (1.0, 0.0)  # score = sigmoid(slope * logit + bias)
    role_power: float = 1.0  # How much the likeliest role's chance counts in a score.
    format: int = 1

    def to_json(self) -> str:
        knows = [level.name.lower() for level in self.knows]
        fields = {"format": self.format, "kind": self.architecture.kind, **asdict(self), "knows": knows}
        if self.format == 1:
            del fields["architecture"]["adviser"], fields["role_power"]
        return json.dumps(fields, indent=2)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise ValueError(f"its format, {fields['format']}, needs a newer Planform")
        slope, bias = fields["calibration"]
        return cls(
            Architecture(**fields["architecture"]),
            tuple(fields["classes"]),
            tuple(Knows[name.upper()] for name in fields["knows"]),
            fields["working_gsd"],
            fields["input_side"],
            (slope, bias),
            fields.get("role_power", 1.0),
            fields["format"],
        )


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    graphs: dict[str, bytes] = field(repr=False)
    packed_weights: bytes = field(repr=False)

    def weights(self) -> dict[str, Array]:
        from safetensors.numpy import load

        weights = load(self.packed_weights)
        for name in [name for name in weights if name.endswith(ROW_STEPS)]:
            weights[name.removesuffix(ROW_STEPS)] = weights[name.removesuffix(ROW_STEPS)] * weights.pop(name)
        return weights

    @cached_property
    def digest(self) -> str:
        parts = [self.manifest.to_json().encode(), *self.graphs.values(), self.packed_weights]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def save(self, path: Path) -> None:
        members = {"manifest.json": self.manifest.to_json().encode(), _WEIGHTS: self.packed_weights}
        members |= {f"{name}.onnx": graph for name, graph in self.graphs.items()}
        if self.manifest.format > 1:
            # Weights have no repeats, and a zip's own search for them would cost a twentieth more space.
            gzipper = zlib.compressobj(wbits=31, strategy=zlib.Z_HUFFMAN_ONLY)
            members[_WEIGHTS + ".gz"] = gzipper.compress(members.pop(_WEIGHTS)) + gzipper.flush()
        with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in members.items():
                deflated = self.manifest.format > 1 and name.endswith(".onnx")
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED if deflated else None)


def model_path(name: StrPath) -> Path:
    """A bundled model's name, a model file, or a run folder."""
    bundled = {file.stem: file for file in sorted(BUNDLED.glob("*.planform"))}
    if isinstance(name, str) and name in bundled:
        return bundled[name]
    path = Path(name)
    if path.is_dir() and not (path / MODEL_IN_RUN).exists():
        raise PlanformError(
            f"{path}: holds no model; if it is an unfinished run, finish it with planform train --resume"
        )
    if not path.exists():
        raise PlanformError(f"{path}: no such model; name a model file, a run folder, or one of {', '.join(bundled)}")
    return path / MODEL_IN_RUN if path.is_dir() else path


def load_model(name: StrPath | Model) -> Model:
    if isinstance(name, Model):
        return name
    path = model_path(name)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError("it unpacks to more than the limit of 2 GiB")
            manifest = Manifest.from_json(archive.read("manifest.json"))
            graphs = {file[:-5]: archive.read(file) for file in archive.namelist() if file.endswith(".onnx")}
            if manifest.format == 1:
                return Model(manifest, graphs, archive.read(_WEIGHTS))
            with gzip.open(archive.open(_WEIGHTS + ".gz")) as weights:
                return Model(manifest, graphs, weights.read(MAX_MODEL_BYTES))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, KeyError, ValueError, TypeError) as error:
        raise PlanformError(f"{path}: not a usable Planform model: {first_line(error)}") from None
