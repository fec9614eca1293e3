"""Match the cells of a CSV file or a DataFrame to the states of a graph's variables, by name."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fgraph.errors import FgraphError, unknown_name
from fgraph.formats.base import FormatError, at_line
from fgraph.formats.sheets import read_sheet
from fgraph.formats.storage import reading
from fgraph.model.arrays import Ints
from fgraph.model.graph import FactorGraph

# Names that `pandas.read_csv` turns into missing values, unless it is told not to.
_LOST_BY_PANDAS = {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "#N/A"}


class Cases(NamedTuple):
    """Observed `variables`, `states` (cases, variables) with -1 for none, and `carried` columns."""

    variables: Ints
    states: Ints
    carried: dict[str, Any]

    def select(self, rows: Sequence[int]) -> Cases:
        carried = {name: [cells[row] for row in rows] for name, cells in self.carried.items()}
        return Cases(self.variables, self.states[rows], carried)


def read_cases(graph: FactorGraph, source: Any, carry: str | Iterable[str] = ()) -> Cases:
    """Read a CSV file, a DataFrame, or a mapping from names to columns.

    A column must be a variable's, or be listed in `carry`. An empty cell is unobserved.
    """
    if not isinstance(graph, FactorGraph):
        raise FgraphError(f"expected a FactorGraph, got {graph!r:.60}")
    carry = [carry] if isinstance(carry, str) else list(carry)
    index = {_tidy(name): variable for variable, name in enumerate(graph.names)}
    index |= {name: variable for variable, name in enumerate(graph.names)}
    if isinstance(source, str | os.PathLike):
        with reading(source) as data:
            sheet = read_sheet(data, lambda name: _tidy(name) in index or name in carry)
            with at_line(lambda: sheet.header_line):
                columns = list(zip(sheet.header, sheet.columns, strict=True))
                return _match(
                    graph, index, columns, carry, lambda row, e: FormatError(e, sheet.lines[row])
                )
    if not (isinstance(source, Mapping) or hasattr(source, "columns")):
        raise FgraphError(f"expected a CSV file's path or a DataFrame, got {source!r:.60}")
    columns = list(source.items())
    for name, cells in columns:
        if np.ndim(cells) != 1 or len(cells) != len(columns[0][1]):
            raise FgraphError(f"column {name!r} must be a list with one cell for each case")
    return _match(graph, index, columns, carry, lambda row, e: FgraphError(f"row {row}: {e}"))


def _match(
    graph: FactorGraph,
    index: dict[str, int],
    columns: list[tuple[Any, Any]],
    carry: list[str],
    in_row: Callable[[int, str], FgraphError],
) -> Cases:
    observed: dict[int, Ints] = {}
    carried: dict[str, Any] = {}
    for name, cells in columns:
        variable = index.get(str(name), index.get(_tidy(str(name))))
        if variable in observed or name in carried:
            raise FgraphError(f"there are two columns called {name!r}")
        if name in carry:
            carried[name] = [c.strip() for c in cells] if isinstance(cells, tuple) else list(cells)
        elif variable is None:
            raise FgraphError(
                f"{unknown_name('column', name, [*carry, *index])} "
                "(to keep a column that is no variable, list it with carry= or --carry)"
            )
        if variable is not None:
            observed[variable] = _states(graph, variable, cells, in_row)
    for name in carry:
        if name not in carried:
            raise unknown_name("column to carry", name, (str(name) for name, _ in columns))
    count = len(columns[0][1]) if columns else 0
    states = np.array(list(observed.values()), np.int64).reshape(len(observed), count).T
    return Cases(np.array(list(observed), np.int64), states, carried)


def _states(
    graph: FactorGraph, variable: int, column: Any, in_row: Callable[[int, str], FgraphError]
) -> Ints:
    """Return a column's state indices, working out each distinct cell only once."""
    names = {name: place for place, name in enumerate(graph.state_names(variable))}
    if hasattr(column, "factorize"):
        codes, distinct = column.factorize()
        lost = _LOST_BY_PANDAS.intersection(names).difference(distinct)
        if lost and any(cell is not None for cell in column[codes < 0].tolist()):
            raise FgraphError(
                f"column {graph.name(variable)!r} has missing values, which may be its state "
                f"{min(lost)!r} as pandas reads it: pass the CSV file itself, read it with "
                "keep_default_na=False, or mark what is unobserved with fillna('')"
            )
    else:
        distinct = {cell: code for code, cell in enumerate(dict.fromkeys(column))}
        codes = np.fromiter(map(distinct.__getitem__, column), np.int64, len(column))
    found = []
    for code, cell in enumerate(distinct):
        if (state := _state(names, cell)) is None:
            error = unknown_name(f"state of {graph.name(variable)!r}:", str(cell).strip(), names)
            raise in_row(int(np.argmax(codes == code)), str(error))
        found.append(state)
    return np.array([*found, -1])[codes]


def _state(names: dict[str, int], cell: Any) -> int | None:
    """Return the index of the state that a cell names, -1 if it is empty, and else None."""
    if isinstance(cell, str) and cell in names:
        return names[cell]
    if cell is None or cell != cell or not (text := _tidy(str(cell))):
        return -1
    # Spreadsheets and pandas respell truth values and numbers, as TRUE to True and 2 to 2.0.
    for spelling in (_tidy, _value):
        matches = [i for i, name in enumerate(names) if spelling(name) == spelling(text)]
        if len(matches) == 1:
            return matches[0]
    return None


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _value(text: str) -> object:
    try:
        return text if "_" in text else float(text)
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text
