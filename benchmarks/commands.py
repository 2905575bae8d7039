"""Time each command and its Python call: python benchmarks/commands.py SCENE.jpg SCRATCH [WORD...]

SCRATCH gets 5 GB of inputs. With words, only the cases whose names hold one are run. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent.resolve()


def detecting(name, suffix=".gpkg"):
    return f"detect {name} -o out{suffix}", f"overhead.detect('{name}')"


# The command, and the call that is timed once its modules and models are loaded.
CASES = {
    "start-up": ("--version", None),
    "one 256 px chip": detecting("chip.jpg", ".csv"),
    "a 2560 px JPEG": detecting("scene.jpg", ".geojson"),
    "2,000 JPEGs of 416 px": (
        "detect small/images -o out.csv",
        "list(overhead.detect_all(Path('small/images').iterdir()))",
    ),
    "a 4,000 px tiled TIFF": detecting("4k.tif"),
    "a 40,000 px tiled TIFF": detecting("40k.tif"),
    "the same in 100 tiles": detecting("order"),
    "a mosaic of 19,600 tiles of 64 px": detecting("chips"),
    "a 4,000 px TIFF at 3 m": ("detect 4k.tif --gsd 3 -o out.gpkg", "overhead.detect('4k.tif', gsd=3)"),
    "a 20,000 px COG": detecting("cog.tif"),
    "a 20,000 px striped TIFF, 4 bands of 16 bits": detecting("striped.tif"),
    "an 8,000 px JPEG 2000": detecting("scene.jp2"),
    "a 20,000 px PNG": detecting("huge.png"),
    "5,000 aircraft in 10,000 px": ("detect crowd.tif -o crowd.gpkg", "overhead.detect('crowd.tif')"),
    "photo, on a 2560 px JPEG": ("detect scene.jpg --model photo", "photo.detect('scene.jpg')"),
    "evaluate 100,000 detections": (
        "evaluate many --results many.txt",
        "planform.evaluate('many', results='many.txt')",
    ),
    "data check, 10,000 pictures": ("data check many", "check(read_dataset('many'))"),
    "report, 5,000 aircraft": ("report crowd.gpkg", "planform.report(planform.load('crowd.gpkg'), 'crowd.html')"),
    "timeline, 200 dates of 2560 px": (
        "timeline dates -o counts.csv --report timeline.html",
        "planform.timeline('dates').report('timeline.html')",
    ),
    "compare, 5,000 aircraft": (
        "compare crowd.gpkg crowd.gpkg -o out.gpkg",
        "planform.compare('crowd.gpkg', 'crowd.gpkg')",
    ),
}
TIMED_CALL = """
import time, planform
from pathlib import Path
from planform.datasets import read_dataset
from planform.datasets.checking import check
overhead, photo, seconds = planform.Detector(), planform.Detector("photo"), []
while sum(seconds) < 3 and len(seconds) < 5:
    began = time.perf_counter()
    {}
    seconds.append(time.perf_counter() - began)
print(min(seconds))
"""


def run_command(arguments):
    """Seconds, and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "planform", *arguments.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"planform {arguments} failed")
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main(scene, scratch, *words):
    scene = Path(scene).resolve()
    Path(scratch).mkdir(exist_ok=True)
    os.chdir(scratch)
    # In another process, since a child's peak memory starts from its parent's.
    making = f"import sys; sys.path.append({str(HERE)!r}); import inputs; inputs.make_inputs({str(scene)!r})"
    subprocess.run([sys.executable, "-c", making], check=True)
    Path(".counts.csv.dates").unlink(missing_ok=True)
    print("| Case | Command, s | Peak MB | Python call, s |\n| --- | --- | --- | --- |")
    for name, (arguments, call) in CASES.items():
        if not words or any(word in name for word in words):
            seconds, peak = run_command(arguments)
            answer = call and subprocess.run(
                [sys.executable, "-c", TIMED_CALL.format(call)], check=True, capture_output=True
            )
            print(
                f"| {name} | {seconds:.2f} | {peak:.0f} | {f'{float(answer.stdout):.3f}' if call else ''} |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
