"""Turn results into text: JSON for programs, tables for people."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson


def to_json(fields: Mapping[str, Any]) -> str:
    """Return one line of valid JSON: arrays become lists, and NaN and infinities null."""
    option = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(fields, default=lambda array: array.tolist(), option=option).decode()


def format_value(value: Any) -> str:
    """Show a value briefly, on one line, with no character that would steer a terminal."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_value, value))}]"
    text = str(value)
    return text if text.isprintable() else repr(text)


def format_table(rows: Iterable[Sequence[Any]], header: Sequence[str] = ()) -> str:
    """Lay out rows of equal length in aligned columns, under an optional header."""
    cells = [list(header)] if header else []
    cells += [[format_value(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def format_fields(fields: Mapping[str, Any]) -> str:
    """Show any report: a line for each plain field, and a table for each list of records."""
    tables = {
        name: value
        for name, value in fields.items()
        if isinstance(value, list) and all(isinstance(item, dict) for item in value)
    }
    parts = [format_table(item for item in fields.items() if item[0] not in tables)]
    for name, records in tables.items():
        header = list(dict.fromkeys(key for record in records for key in record))
        rows = ([record.get(key) for key in header] for record in records)
        parts.append(format_table(rows, header) if records else f"no {name}")
    return "\n".join(filter(None, parts))
