"""GeoPackage. In a file that exists, only Planform's own layer and style are replaced, in one transaction."""

import json
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from planform.errors import PlanformError, first_line
from planform.files import atomic, writing
from planform.marks import DESCRIPTION_KEY
from planform.marks import RESULTS_LAYER as LAYER
from planform.outputs.layers import shapes_and_crs, write_layer
from planform.outputs.style import qgis_style
from planform.outputs.table import (
    TIME_FIELD,
    Columns,
    Table,
    describe_scenes,
    joined_columns,
    moments,
    with_free_names,
)

_STYLE = "noses"
_SPATIAL_INDEX = f"rtree_{LAYER}_geom"
_PATIENCE_SECONDS = 5
_UTC = 100  # As GDAL numbers zones.
# The tables that have rows about each layer, those that refer to others first.
_REGISTERS = ("gpkg_data_columns", "gpkg_extensions", "gpkg_ogr_contents", "gpkg_geometry_columns", "gpkg_contents")


def write_geopackage(tables: Sequence[Table], path: Path) -> None:
    """In the scenes' CRS if they share one, and otherwise in WGS 84."""
    with writing(path), tempfile.TemporaryDirectory(prefix="planform-") as folder:
        fresh = Path(folder, "fresh.gpkg")
        columns = with_free_names(joined_columns(tables), reserved=["fid", "geom"])
        try:
            _write_layer(tables, columns, fresh)
            _write_style(fresh, columns)
        except RuntimeError as error:  # All of pyogrio's are.
            raise PlanformError(f"{path}: cannot be written: {first_line(error)[-120:]}") from None
        if _holds_anything(path):
            _replace_layer(path, fresh)
        else:
            with atomic(path) as scratch:
                shutil.copyfile(fresh, scratch)


def require_replaceable(path: Path) -> None:
    """Refuse a file that is no GeoPackage, that is locked, or in which the layer's name is the user's."""
    if _holds_anything(path):
        with _connected(path) as database:
            _begin(database, path)


def _holds_anything(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _write_layer(tables: Sequence[Table], columns: Columns, path: Path) -> None:
    polygons, crs = shapes_and_crs(tables)
    write_layer(
        path,
        polygons,
        crs,
        columns | {TIME_FIELD: moments(columns[TIME_FIELD])},
        gdal_tz_offsets={TIME_FIELD: np.full(len(polygons), _UTC)},
        layer=LAYER,
        layer_metadata={DESCRIPTION_KEY: json.dumps(describe_scenes([table.scene for table in tables]))},
        dataset_options={"VERSION": "1.2"},  # Older GIS releases warn of anything later.
    )


def _write_style(path: Path, columns: Columns) -> None:
    from pyogrio import raw

    row = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": LAYER,
        "f_geometry_column": "geom",
        "styleName": _STYLE,
        "styleQML": qgis_style({name: name for name in columns}),
        "styleSLD": "",
        "description": "",
        "owner": "",
        "ui": "",
        "update_time": "",  # QGIS sorts by this, and finds no style without it.
    }
    values = [np.array([text], object) for text in row.values()]
    raw.write(path, None, [*values, np.array([True])], [*row, "useAsDefault"], layer="layer_styles", driver="GPKG")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """What is not committed within the block is rolled back."""
    try:
        with closing(sqlite3.connect(path, _PATIENCE_SECONDS, isolation_level=None)) as database:
            yield database
    except sqlite3.Error as error:
        locked = "another program is writing to it; save or discard the edits there"
        raise PlanformError(f"{path}: cannot be written: {locked if 'locked' in str(error) else error}") from None


def _table_names(database: sqlite3.Connection) -> set[str]:
    return {name.lower() for (name,) in database.execute("select name from main.sqlite_master where type != 'index'")}


def _begin(database: sqlite3.Connection, path: Path) -> None:
    database.execute("begin immediate")
    tables = _table_names(database)
    if "gpkg_contents" not in tables:
        raise PlanformError(f"{path}: is not a GeoPackage, and would be overwritten")
    described = """select 1 from main.gpkg_metadata join main.gpkg_metadata_reference on id = md_file_id
        where table_name = ? and instr(metadata, ?)"""
    ours = "gpkg_metadata" in tables and database.execute(described, (LAYER, f'key="{DESCRIPTION_KEY}"')).fetchone()
    if LAYER in tables and not ours:
        raise PlanformError(
            f"{path}: has a layer '{LAYER}' that Planform did not write; rename it, or name another file"
        )


def _replace_layer(path: Path, fresh: Path) -> None:
    """By SQL, since GDAL would drop the old layer and fill the new one in separate transactions."""
    with _connected(path) as database:
        database.execute("attach ? as fresh", (str(fresh),))
        _begin(database, path)
        _drop_layer(database)
        created = _create_missing_tables(database)
        _copy_layer(database)
        _copy_style(database)
        for table in created - {LAYER}:
            _copy_rows(database, "gpkg_contents", f"table_name = '{table}'")
            _copy_rows(database, "gpkg_extensions", f"table_name = '{table}'")
        # Last, because they call functions that only a GIS has.
        triggers = "select sql from fresh.sqlite_master where type = 'trigger' and tbl_name = ?"
        for (statement,) in database.execute(triggers, (LAYER,)).fetchall():
            database.execute(statement)
        database.execute("commit")


def _drop_layer(database: sqlite3.Connection) -> None:
    tables = _table_names(database)
    database.execute(f"drop table if exists main.{LAYER}")
    database.execute(f"drop table if exists main.{_SPATIAL_INDEX}")
    if "gpkg_metadata_reference" in tables:
        own = f"select md_file_id from main.gpkg_metadata_reference where table_name = '{LAYER}'"
        others = f"select md_file_id from main.gpkg_metadata_reference where table_name is not '{LAYER}'"
        database.execute(f"delete from main.gpkg_metadata where id in ({own}) and id not in ({others})")
    for register in ("gpkg_metadata_reference", *_REGISTERS):
        if register in tables:
            database.execute(f"delete from main.{register} where table_name = '{LAYER}'")


def _create_missing_tables(database: sqlite3.Connection) -> set[str]:
    created = set()
    for name, statement in database.execute(
        "select name, sql from fresh.sqlite_master where type = 'table'"
    ).fetchall():
        made_by_sqlite = name.startswith(("sqlite_", f"{_SPATIAL_INDEX}_"))
        if not made_by_sqlite and name not in _table_names(database):
            database.execute(statement)
            created.add(name)
    return created


def _copy_rows(database: sqlite3.Connection, table: str, condition: str = "true", **changed: str) -> None:
    """The columns that both files have. `changed` gives SQL for some, in place of their values."""

    def names(schema: str) -> list[str]:
        return [name for (name,) in database.execute("select name from pragma_table_info(?, ?)", (table, schema))]

    wanted = {name.lower() for name in names("main")}
    quoted = {name: '"' + name.replace('"', '""') + '"' for name in names("fresh") if name.lower() in wanted}
    values = ", ".join(changed.get(name, column) for name, column in quoted.items())
    columns = ", ".join(quoted.values())
    database.execute(f"insert into main.{table} ({columns}) select {values} from fresh.{table} where {condition}")


def _adopt_crs(database: sqlite3.Connection) -> int:
    """The number that the layer's CRS has in the user's file, which may use its own number for another."""
    [(number,)] = database.execute("select srs_id from fresh.gpkg_geometry_columns")
    same = """select own.srs_id from main.gpkg_spatial_ref_sys as own, fresh.gpkg_spatial_ref_sys as new
        where new.srs_id = ? and (
            own.definition = new.definition and own.srs_name = new.srs_name
            or upper(own.organization) = 'EPSG' and new.organization = 'EPSG'
            and own.organization_coordsys_id = new.organization_coordsys_id
        )"""
    if found := database.execute(same, (number,)).fetchone():
        return int(found[0])
    taken = {srs_id for (srs_id,) in database.execute("select srs_id from main.gpkg_spatial_ref_sys")}
    free: int = max(taken) + 1 if number in taken else number
    _copy_rows(database, "gpkg_spatial_ref_sys", f"srs_id = {number}", srs_id=str(free))
    return free


def _copy_layer(database: sqlite3.Connection) -> None:
    srs_id = _adopt_crs(database)

    def in_that_crs(blob: bytes) -> bytes:
        """A geometry's header has its byte order in the fourth byte, and then its CRS."""
        return blob[:4] + struct.pack("<i" if blob[3] & 1 else ">i", srs_id) + blob[8:]

    database.create_function("in_that_crs", 1, in_that_crs)
    _copy_rows(database, LAYER, geom="in_that_crs(geom)")
    _copy_rows(database, _SPATIAL_INDEX)
    for register in reversed(_REGISTERS[1:]):
        _copy_rows(database, register, f"table_name = '{LAYER}'", srs_id=str(srs_id))
    _copy_rows(database, "gpkg_metadata", id="null")
    [(metadata_id,)] = database.execute("select last_insert_rowid()")
    _copy_rows(database, "gpkg_metadata_reference", md_file_id=str(metadata_id))


def _copy_style(database: sqlite3.Connection) -> None:
    """A default style that the user saved for the layer stays the default."""
    database.execute("delete from main.layer_styles where f_table_name = ? and styleName = ?", (LAYER, _STYLE))
    no_default = f"not exists (select 1 from main.layer_styles where f_table_name = '{LAYER}' and useAsDefault)"
    _copy_rows(database, "layer_styles", fid="null", useAsDefault=no_default)
