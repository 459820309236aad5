"""Delimited text as rows, from its header on. Used for poses and for clip tables."""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skeletal.data.formats.recording import Numbers
from skeletal.data.formats.text import read_lines
from skeletal.errors import SkeloptError

SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 30
BLANKS = {"", "na", "n/a", "#n/a", "nan", "none", "null", "-"}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class Rows(NamedTuple):
    path: Path
    header: list[str]
    cells: list[list[str]]
    lines: list[int]  # where each row is in the file

    def texts(self, column: int) -> list[str]:
        return [row[column].strip() for row in self.cells]

    def fault(self, row: int, cause: str) -> SkeloptError:
        return SkeloptError(f"{self.path}, line {self.lines[row]}: {cause}.")

    def numbers(self, columns: list[int]) -> Numbers:
        """(rows, columns), with NaN for a blank."""
        chosen = [[row[column] for column in columns] for row in self.cells]
        try:
            return np.array(chosen, dtype=np.float64).reshape(len(chosen), len(columns))
        except ValueError:
            return self._careful_numbers(chosen, columns)

    def _careful_numbers(self, chosen: list[list[str]], columns: list[int]) -> Numbers:
        commas = [cell.strip() for row in chosen for cell in row if "," in cell]
        decimal = not any("." in cell for row in chosen for cell in row) and not all(map(_THOUSANDS.fullmatch, commas))
        numbers = np.full((len(chosen), len(columns)), np.nan)
        for index, row in enumerate(chosen):
            for place, cell in enumerate(row):
                try:
                    if cell.strip().lower() not in BLANKS:
                        numbers[index, place] = float(cell.replace(",", ".") if decimal else cell)
                except ValueError:
                    hint = "; save it without thousands separators" * ("," in cell)
                    raise self.fault(
                        index, f"{cell[:40]!r} under '{self.header[columns[place]]}' is not a number{hint}"
                    ) from None
        return numbers


def _split(lines: list[str], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)


def read_rows(path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> Rows:
    """The header is the first line that `is_header` accepts under one of the separators."""
    lines = read_lines(path)
    if not any(line.strip() for line in lines):
        raise SkeloptError(f"{path} is empty.")
    try:
        tries = ((k, s) for k in range(min(len(lines), MOST_TITLE_LINES)) for s in SEPARATORS)
        if (
            found := next(((k, s) for k, s in tries if is_header(next(_split(lines[k : k + 1], s), []))), None)
        ) is None:
            raise SkeloptError(f"{path} has no header with {wanted}, separated by commas, semicolons or tabs.")
        start, reader = found[0], _split(lines[found[0] :], found[1])
        header = [name.strip() for name in next(reader)]
        rows = Rows(path, header, [], [])
        named = max(index for index, name in enumerate(header) if name) + 1
        for row in reader:
            if any(map(str.strip, row)) and [cell.strip() for cell in row] != header:
                rows.lines.append(start + reader.line_num)
                if len(row) < named or any(map(str.strip, row[named:])):
                    raise rows.fault(
                        -1, f"{len(row)} values under a header of {named}; the file is cut short or ragged"
                    )
                rows.cells.append(row)
    except csv.Error as error:
        raise SkeloptError(f"{path} cannot be read as CSV: {error}.") from None
    if not rows.cells:
        raise SkeloptError(f"{path} has a header but no rows.")
    return rows
