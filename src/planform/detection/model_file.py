"""A model is one zip file: manifest.json, an ONNX graph for each network, and weights.safetensors.

A float graph takes its weights as named inputs, so that they are stored once and serve training too.
An int8 graph carries its own.
"""

import hashlib
import json
import zipfile
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from planform.arrays import Array
from planform.errors import PlanformError, first_line
from planform.files import StrPath, atomic
from planform.geometry.boxes import Knows

FORMAT = 1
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

    def to_json(self) -> str:
        knows = [level.name.lower() for level in self.knows]
        return json.dumps({"format": FORMAT, "kind": self.architecture.kind, **asdict(self), "knows": knows}, indent=2)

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
        )


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    graphs: dict[str, bytes] = field(repr=False)
    packed_weights: bytes = field(repr=False)

    def weights(self) -> dict[str, Array]:
        from safetensors.numpy import load

        return load(self.packed_weights)

    @cached_property
    def digest(self) -> str:
        parts = [self.manifest.to_json().encode(), *self.graphs.values(), self.packed_weights]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def save(self, path: Path) -> None:
        members = {"manifest.json": self.manifest.to_json().encode(), "weights.safetensors": self.packed_weights}
        members |= {f"{name}.onnx": graph for name, graph in self.graphs.items()}
        with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)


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
            return Model(manifest, graphs, archive.read("weights.safetensors"))
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, TypeError) as error:
        raise PlanformError(f"{path}: not a usable Planform model: {first_line(error)}") from None
