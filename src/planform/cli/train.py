"""`planform train`, `export` and `ablate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import planform
from planform.cli.common import BandsOption, ClassesOption, KindsOption, band_list, tell
from planform.errors import require_extra
from planform.files import read_json

Run = Annotated[Path, Option("-o", "--output", help="A new folder for the results.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the last checkpoint in that folder.")]
Preset = Annotated[str | None, Option(help="paper, cpu or release, where the model has them.")]
Steps = Annotated[int | None, Option(help="Train for this many steps.")]
Minutes = Annotated[float | None, Option(help="Train for about this long instead.")]
Batch = Annotated[int | None, Option(help="Crops in a step, in each process.")]
Side = Annotated[int | None, Option(help="Side of the crops, or of the stretched photograph, in pixels.")]
Size = Annotated[str | None, Option(help="EfficientDet's size: d0, d1, d2 or d3.")]
Seed = Annotated[int | None, Option(help="The seed of every random choice; 0 by default.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N; by default a GPU if there is one.")]
Pretrained = Annotated[
    bool | None, Option("--pretrained/--no-pretrained", help="Start backbones from ImageNet weights (the default).")
]
_MODELS = "overhead (the default), photo, retinanet, retinanet-rotated, retinanet-harris, efficientdet or transeffidet."


def train(
    output: Run,
    data: Annotated[list[Path] | None, Argument(help="Folders of labelled pictures, pooled.")] = None,
    model: Annotated[str | None, Option(help=_MODELS)] = None,
    start: Annotated[
        str | None, Option("--from", help="Fine-tune this model: overhead, photo, a file or a run.")
    ] = None,
    steps: Steps = None,
    minutes: Minutes = None,
    finder_share: Annotated[
        float | None, Option(help="The budget's share for the scout, or photo's detector; 0 leaves it as it is.")
    ] = None,
    namer_share: Annotated[
        float | None, Option(help="The budget's share for overhead's namer; 1 leaves the finder as it is.")
    ] = None,
    gate_share: Annotated[
        float | None, Option(help="The budget's share for a gate, which speeds up large scenes; 1 trains only that.")
    ] = None,
    classes: ClassesOption = None,
    kinds: KindsOption = None,
    bands: BandsOption = None,
    split: Annotated[str | None, Option(help="Train on this split, such as trainval.")] = None,
    noses: Annotated[
        bool | None, Option("--noses/--no-noses", help="--no-noses: the labels' corner order is arbitrary.")
    ] = None,
    resume: Resume = False,
    preset: Preset = None,
    batch: Batch = None,
    learning_rate: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    side: Side = None,
    backbone: Annotated[str | None, Option(help="A timm name, such as resnet18, resnet50 or resnet101.")] = None,
    width: Annotated[int | None, Option(help="Channels of the feature pyramid and heads.")] = None,
    size: Size = None,
    fusion: Annotated[int | None, Option(help="TransEffiDet's fusion variant, 1 to 8; 8 is the paper's.")] = None,
    adviser: Annotated[str | None, Option(help="A timm network for photo to ask when a role is unclear.")] = None,
    teacher: Annotated[str | None, Option(help="A timm network for the namer to learn from.")] = None,
    pretrained: Pretrained = None,
    frozen: Annotated[int | None, Option(help="Keep the backbone's weights up to level 3, 4 or 5, for speed.")] = None,
    seed: Seed = None,
    device: Device = None,
    workers: Annotated[int | None, Option(min=1, help="Processes that cut crops for a GPU.")] = None,
    checkpoint_seconds: Annotated[float | None, Option(min=0, help="Time between checkpoints; 60 by default.")] = None,
) -> None:
    """Train a model on your own labels."""
    from planform.training.settings import METRICS

    run = planform.train(
        data,
        output,
        model=model,
        start=start,
        preset=preset,
        resume=resume,
        classes=classes,
        kinds=kinds,
        bands=band_list(bands),
        split=split,
        noses=noses,
        steps=steps,
        minutes=minutes,
        finder_share=finder_share,
        namer_share=namer_share,
        gate_share=gate_share,
        seed=seed,
        device=device,
        workers=workers,
        checkpoint_seconds=checkpoint_seconds,
        backbone=backbone,
        width=width,
        size=size,
        fusion=fusion,
        adviser=adviser,
        teacher=teacher,
        pretrained=pretrained,
        frozen=frozen,
        side=side,
        batch=batch,
        learning_rate=learning_rate,
    )
    if not (run / METRICS).exists() or read_json(run / METRICS).get("recommended", True):
        tell(f"use it with: planform detect PICTURE --model {run}")


def export(
    run: Annotated[str, Argument(help="A run folder, a model file, or a bundled model.")],
    output: Annotated[Path | None, Option("-o", "--output", help="By default RUN.planform or RUN-onnx, here.")] = None,
    format: Annotated[
        str, Option(help="planform for one model file, or onnx for a folder of plain graphs.")
    ] = "planform",
    data: Annotated[
        Path | None, Option(help="Calibrate on these labels instead of the run's validation pictures.")
    ] = None,
    int8: Annotated[bool, Option(help="Make a cascade int8 if that holds its accuracy.")] = True,
    compact: Annotated[bool, Option(help="Round the weights, for a file of less than half the size.")] = False,
) -> None:
    """Write a trained model for others to use."""
    tell(f"exported: {planform.export(run, output, format=format, data=data, int8=int8, compact=compact)}")


def ablate(
    table: Annotated[
        str, Argument(help="retinanet (first paper, Table 1), transeffidet or fusion (second, Tables 2 and 3).")
    ],
    data: Annotated[list[Path], Argument(help="Folders of labelled pictures, pooled.")],
    output: Run,
    backbones: Annotated[list[str] | None, Option("--backbone", help="For retinanet; repeat it for several.")] = None,
    folds: Annotated[int | None, Option(min=2, help="Average over this many folds; the first paper has 2.")] = None,
    tests: Annotated[list[Path] | None, Option("--test", help="Also score this folder, or its test split.")] = None,
    steps: Steps = None,
    minutes: Minutes = None,
    classes: ClassesOption = None,
    resume: Resume = False,
    preset: Preset = None,
    batch: Batch = None,
    side: Side = None,
    size: Size = None,
    pretrained: Pretrained = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Train and score every variant in one of the papers' tables."""
    require_extra("torch", "train")
    from planform.training import ablation

    options = {
        "steps": steps,
        "minutes": minutes,
        "classes": classes,
        "preset": preset,
        "batch": batch,
        "side": side,
        "size": size,
        "pretrained": pretrained,
        "seed": seed,
        "device": device,
    }
    markdown = ablation.ablate(
        table, data, output, backbones=backbones or (), folds=folds, tests=tests or (), resume=resume, options=options
    )
    print(markdown, end="")
