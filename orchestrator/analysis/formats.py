"""A table as text. Users' words stay words in each format: no markup, macro or formula gets through."""

import csv
import io
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from skeletal.errors import SkeloptError, suggest


@dataclass
class Table:
    title: str
    header: list[str]
    body: list[list[str]]
    labels: int  # how many leading columns name the row
    records: list[dict[str, Any]]  # the same content as unrounded numbers, for CSV and JSON
    notes: list[str] = field(default_factory=list)


def show(value: object) -> str:
    """A setting's value as people read it."""
    return "–" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _aligned(table: Table, escape: Callable[[str], str]) -> tuple[list[list[str]], list[int]]:
    from rich.cells import cell_len

    rows = [[escape(cell) for cell in row] for row in (table.header, *table.body)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows
    ], widths


def _terminal(table: Table) -> str:
    (header, *body), widths = _aligned(table, _printable)
    lines = ["   ".join(row).rstrip() for row in (header, ["─" * width for width in widths], *body)]
    return "\n".join([_printable(table.title), "", *lines, "", *map(_printable, table.notes)])


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", _printable(text))


def _markdown(table: Table) -> str:
    (header, *body), widths = _aligned(table, _markdown_text)
    lines = [f"| {' | '.join(row)} |" for row in (header, ["-" * width for width in widths], *body)]
    notes = [f"- {_markdown_text(note)}" for note in table.notes]
    return "\n".join([f"**{_markdown_text(table.title)}**", "", *lines, "", *notes])


_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", "†": r"$\dagger$",
    "×": r"$\times$", "²": "$^2$", "–": "--",
}  # fmt: skip


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _printable(text))


def _latex(table: Table) -> str:
    (header, *body), _ = _aligned(table, _latex_text)
    caption = " ".join(map(_latex_text, [table.title + ".", *table.notes]))
    columns = "l" * table.labels + "c" * (len(header) - table.labels)
    head, *rows = ("    " + " & ".join(row) + r" \\" for row in (header, *body))
    lines = [r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"  \centering", rf"  \caption{{{caption}}}"]
    lines += [rf"  \begin{{tabular}}{{{columns}}}", r"    \toprule", head, r"    \midrule", *rows, r"    \bottomrule"]
    return "\n".join([*lines, r"  \end{tabular}", r"\end{table}"])


def spreadsheet_text(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value


def _csv(table: Table) -> str:
    text, names = io.StringIO(), list(dict.fromkeys(name for record in table.records for name in record))
    rows: list[list[Any]] = [names, *([record.get(name) for name in names] for record in table.records)]
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
    return text.getvalue().rstrip("\n")


def _json(table: Table) -> str:
    rows = [{name: "inf" if value == math.inf else value for name, value in row.items()} for row in table.records]
    return json.dumps({"title": table.title, "notes": table.notes, "rows": rows}, indent=1, allow_nan=False)


FORMATS = {"table": _terminal, "csv": _csv, "json": _json, "markdown": _markdown, "latex": _latex}


def render(table: Table, form: str) -> str:
    if form.lower() not in FORMATS:
        raise SkeloptError(f"Unknown format '{form}'. {suggest(form, FORMATS)}")
    return FORMATS[form.lower()](table)
