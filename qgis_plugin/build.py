"""Build the zip that QGIS installs: python qgis_plugin/build.py [FOLDER]"""

import runpy
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
PLUGIN = HERE / "planform_qgis"


def build(folder: Path) -> Path:
    """The plug-in gets the version of the Planform beside it."""
    version = runpy.run_path(str(HERE.parent / "src" / "planform" / "version.py"))["VERSION"]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{PLUGIN.name}-{version}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted([*PLUGIN.glob("*.py"), *PLUGIN.glob("*.svg"), HERE.parent / "LICENSE"]):
            archive.write(file, f"{PLUGIN.name}/{file.name}")
        metadata = (PLUGIN / "metadata.txt").read_text(encoding="utf-8")
        archive.writestr(f"{PLUGIN.name}/metadata.txt", f"{metadata}version={version}\n")
    return path


if __name__ == "__main__":
    print(build(Path(sys.argv[1] if sys.argv[1:] else "dist")))
