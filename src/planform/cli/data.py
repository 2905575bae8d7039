"""`planform data`: check, convert and split."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from planform.cli.common import (
    LABEL_FORMATS,
    ClassesOption,
    JsonOption,
    SeedOption,
    complain,
    print_json,
    printable,
    tell,
)
from planform.errors import PlanformError
from planform.files import require_apart, require_unused, require_writable

app = typer.Typer(no_args_is_help=True, help="Check, convert and split labelled folders.")
Data = Annotated[Path, Argument(help="A folder of labelled pictures.")]
Output = Annotated[Path, Option("-o", "--output", help="A new folder.")]
_MOST_LISTED = 30


@app.command()
def check(
    data: Data,
    sheet: Annotated[Path | None, Option(help="Write a contact sheet of the labels to this .jpg or .png.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what a folder holds and what is wrong with it. Exits with 1 if there are problems."""
    from planform.datasets import checking, read_dataset
    from planform.imagery.sources import files_read

    dataset = read_dataset(data, strict=False)
    if sheet:
        require_writable(sheet, [".jpg", ".png"])
        require_apart([sheet], files_read([*(sample.picture for sample in dataset.samples), *dataset.unlabelled]))
        checking.write_contact_sheet(dataset, sheet)
    findings = checking.check(dataset)
    if as_json:
        print_json(findings)
    else:
        for key, value in findings.items():
            text = ", ".join(f"{name} {count}" for name, count in value.items()) if isinstance(value, dict) else value
            print(f"{key.replace('_', ' '):24}{printable(str(len(text) if isinstance(text, list) else text)) or '-'}")
        repeats = [f"{first} repeats or overlaps {second}" for first, second in findings["repeated_across_splits"]]
        for warning in [*findings["warnings"][:_MOST_LISTED], *repeats[:_MOST_LISTED]]:
            complain(warning, "warning: ")
    for problem in findings["problems"][:_MOST_LISTED]:
        complain(problem)
    if findings["problems"]:
        raise typer.Exit(1)


@app.command()
def convert(
    data: Data,
    output: Output,
    to: Annotated[str, Option("--to", "--format", help=LABEL_FORMATS)],
    classes: ClassesOption = None,
) -> None:
    """Write a folder again in another format."""
    from planform.datasets.reading import choose_classes, read_dataset
    from planform.datasets.writing import write_datasets

    require_unused(output)
    [dataset] = choose_classes([read_dataset(data)], classes)
    write_datasets({"": dataset.samples}, output, to.lower())
    tell(f"{len(dataset.samples)} pictures and {sum(dataset.classes.values())} objects: {output}")


def _shares(ratio: str) -> list[float]:
    try:
        parts = [float(part) for part in ratio.split(":")]
    except ValueError:
        parts = []
    if len(parts) not in (2, 3) or not all(0 < part < 1e9 for part in parts):
        raise PlanformError(f"--ratio takes train:val or train:val:test, such as 8:2, not '{ratio}'")
    return [part / sum(parts) for part in parts]


@app.command()
def split(
    data: Data,
    output: Output,
    ratio: Annotated[str, Option(help="train:val, or train:val:test.")] = "8:2",
    folds: Annotated[int | None, Option(min=2, help="Write this many folds instead, each with train and val.")] = None,
    seed: SeedOption = 0,
    to: Annotated[str | None, Option("--to", "--format", help="The format; by default the same, or else dota.")] = None,
) -> None:
    """Split a folder, keeping the tiles of a scene and the copies of a picture together."""
    from planform.datasets import Sample, read_dataset
    from planform.datasets.splitting import partition
    from planform.datasets.writing import WRITERS, write_datasets

    require_unused(output)
    dataset = read_dataset(data)
    tests = [sample for sample in dataset.samples if sample.splits == {"test"}]  # A test set stays one.
    others = [sample for sample in dataset.samples if sample.splits != {"test"}]
    parts = partition(others, [1 / folds] * folds if folds else _shares(ratio), seed)
    plans = {f"fold{k + 1}": ["train"] * k + ["val"] + ["train"] * (len(parts) - k - 1) for k in range(folds or 0)}

    def named(names: list[str]) -> list[Sample]:
        return tests + [
            replace(s, splits=frozenset([name])) for part, name in zip(parts, names, strict=False) for s in part
        ]

    folders = {folder: named(names) for folder, names in (plans or {"": ["train", "val", "test"]}).items()}
    write_datasets(folders, output, to or (dataset.format if dataset.format in WRITERS else "dota"))
    tell(f"{' + '.join(str(len(part)) for part in parts)} pictures: {output}")
