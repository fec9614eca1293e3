"""Match the cells of a CSV file or a DataFrame to the states of a graph's variables, by name."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fgraph.errors import FgraphError, unknown_name
from fgraph.formats.base import FormatError, at_line
from fgraph.formats.sheets import read_sheet
from fgraph.formats.storage import reading
from fgraph.model.arrays import Ints
from fgraph.model.evidence import parse_evidence
from fgraph.model.graph import FactorGraph, require_graph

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

    def with_evidence(self, graph: FactorGraph, evidence: Any) -> Cases:
        """Add what was observed in every case."""
        variables, states = parse_evidence(graph.flat.variables, evidence)
        for variable in np.intersect1d(variables, self.variables):
            raise FgraphError(f"{graph.name(variable)!r} is both observed and a column of cases")
        states = np.hstack([self.states, np.tile(states, (len(self.states), 1))])
        return Cases(np.append(self.variables, variables), states, self.carried)


class _Names:
    """Names that a header may spell with other padding or case, if that confuses no two."""

    def __init__(self, names: list[Any]) -> None:
        self.names = names
        self.exact = {str(name): place for place, name in enumerate(names)}
        self._loose: dict[str, int | None] = {}
        for name, place in self.exact.items():
            key = _tidy(name).casefold()
            self._loose[key] = None if key in self._loose else place

    def find(self, name: Any) -> int | None:
        return self.exact.get(str(name), self._loose.get(_tidy(str(name)).casefold()))

    def __contains__(self, name: Any) -> bool:
        return self.find(name) is not None


def read_cases(graph: FactorGraph, source: Any, carry: Any = ()) -> Cases:
    """Read a CSV file, a DataFrame, or a mapping from names to columns.

    A column must be a variable's, or be listed in `carry`. An empty cell is unobserved.
    """
    require_graph(graph)
    single = isinstance(carry, str) or not np.iterable(carry)
    carry = [] if carry is None else [carry] if single else list(carry)
    variables, kept = _Names(graph.names), _Names(carry)
    if isinstance(source, str | os.PathLike):
        with reading(source) as data:
            sheet = read_sheet(data, lambda name: name in variables or name in kept)
            with at_line(lambda: sheet.header_line):
                columns = [
                    (name, list(map(str.strip, cells)) if name in kept else cells)
                    for name, cells in zip(sheet.header, sheet.columns, strict=True)
                ]
                return _match(
                    graph, variables, columns, kept, lambda row, e: FormatError(e, sheet.lines[row])
                )
    if not (isinstance(source, Mapping) or hasattr(source, "columns")):
        raise FgraphError(f"expected a CSV file's path or a DataFrame, got {source!r:.60}")
    columns = list(source.items())
    for name, cells in columns:
        listed = isinstance(cells, list | tuple | range) or getattr(cells, "ndim", 0) == 1
        if not listed or len(cells) != len(columns[0][1]):
            raise FgraphError(f"column {name!r} must be a list with one cell for each case")
    return _match(graph, variables, columns, kept, lambda row, e: FgraphError(f"row {row}: {e}"))


def _match(
    graph: FactorGraph,
    variables: _Names,
    columns: list[tuple[Any, Any]],
    kept: _Names,
    in_row: Callable[[int, str], FgraphError],
) -> Cases:
    observed: dict[int, Ints] = {}
    carried: dict[str, Any] = {}
    for name, cells in columns:
        variable, place = variables.find(name), kept.find(name)
        # A name spelt exactly as one thing is not also taken for another that differs in case.
        if name in kept.names and str(name) not in variables.exact:
            variable = None
        elif str(name) in variables.exact and name not in kept.names:
            place = None
        if variable in observed or (place is not None and kept.names[place] in carried):
            raise FgraphError(f"there are two columns called {name!r}")
        if place is not None:
            carried[kept.names[place]] = list(cells)
        elif variable is None and name == "":
            raise FgraphError("a column has no name; pandas adds one, unless index=False")
        elif variable is None:
            raise FgraphError(
                f"{unknown_name('column', name, [*kept.exact, *variables.exact])} "
                "(to keep a column that is no variable, list it with carry= or --carry)"
            )
        if variable is not None:
            try:
                observed[variable] = _states(graph, variable, cells, in_row)
            except TypeError as error:
                raise FgraphError(f"column {name!r} must hold names of states: {error}") from None
    for name in kept.names:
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
    if cell is None or _is_missing(cell) or not (text := _tidy(str(cell))):
        return -1
    # Spreadsheets and pandas respell truth values and numbers, as TRUE to True and 2 to 2.0.
    for spelling in (_tidy, _value):
        matches = [i for i, name in enumerate(names) if spelling(name) == spelling(text)]
        if len(matches) == 1:
            return matches[0]
    return None


def _is_missing(cell: Any) -> bool:
    return type(cell).__name__ == "NAType" or cell != cell


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _value(text: str) -> object:
    try:
        return text if "_" in text else float(text)
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text
