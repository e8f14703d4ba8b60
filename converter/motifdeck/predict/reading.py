"""A prediction as a table, from its CSV or from a simulator's folder."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from motifdeck.formats.prediction import KEPT_CSV, MANIFEST, header
from motifdeck.predict.outputs import Simulated, Unfinished, read_folder
from motifdeck.predict.sweep import rows_of
from motifdeck.predict.table import COLUMNS, SET, Prediction
from motifdeck_deck import Error

TEXT_COLUMNS = ("topology", "shape", "placement", "job", "simulator", "routing", "platform")
NEEDED_COLUMNS = ("job", "seconds")


def _number(text: str, column: str, line: int) -> float:
    """No cell has both a decimal comma and a decimal point."""
    try:
        if not text or 0 <= (value := float(text.replace(",", "."))) < math.inf:
            return value if text else math.nan
    except ValueError:
        pass
    raise ValueError(f"line {line} has {text[:30]!r} for {column}, which is not a plain number")


def _table(lines: Iterable[str], separator: str) -> pd.DataFrame:
    """Raises ValueError or csv.Error."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    names = [name.lower() for name in next(rows)]
    if missing := [name for name in NEEDED_COLUMNS if name not in names]:
        raise ValueError(f"the CSV has no column {missing[0]!r}")
    known = [name for name in names if name in COLUMNS or name.startswith(SET)]
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise ValueError(f"the CSV has two columns {twice[0]!r}")
    records = []
    for row in rows:
        cells = dict(zip(names, row, strict=False))
        if not all(cells.get(name) for name in NEEDED_COLUMNS):
            raise ValueError(f"line {reader.line_num} of the CSV has no job or no time")
        if len(row) != len(names):
            raise ValueError(f"line {reader.line_num} of the CSV has {len(row)} cells for {len(names)} columns")
        numbers = {n: _number(cells[n], n, reader.line_num) for n in known if n in COLUMNS and n not in TEXT_COLUMNS}
        records.append({name: cells[name] for name in known} | numbers)
    if not records:
        raise ValueError("the CSV has no rows")
    table = pd.DataFrame(records)
    if "shape" in table:
        table["shape"] = table["shape"].str.replace(";", ",")
    return table


def simulations(path: Path) -> list[Simulated]:
    """Those in an export's folder, or in the folder of `predict --keep`."""
    numbered = (
        path / str(number) for number in sorted(int(own.name) for own in path.iterdir() if own.name.isdecimal())
    )
    found = []
    for folder in [path] if (path / MANIFEST).is_file() else numbered:
        try:
            found.append(read_folder(folder))
        except Unfinished as error:
            raise Error(f"{folder}: {error}") from None
    return found


def table_of(simulated: Simulated) -> pd.DataFrame:
    return _table(io.StringIO(Prediction(rows_of(simulated, {}, {}, {}), []).csv()), ",")


def read_prediction(path: Path) -> pd.DataFrame:
    """A row for each job in each configuration, with the columns that the file has."""
    if (path / MANIFEST).is_file():
        return table_of(simulations(path)[0])
    path = path / KEPT_CSV if path.is_dir() else path
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            return _table(file, max(",;\t", key=header(path).count))
    except (ValueError, csv.Error) as error:
        raise Error(f"{path} is not a whole prediction: {error}; `motifdeck predict --csv FILE` writes one") from None
