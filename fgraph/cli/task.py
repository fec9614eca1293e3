"""The work on one input, as it is done in this process, a worker, or another machine."""

import os
import tempfile
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fgraph.cli.console import explain
from fgraph.cli.render import format_value, to_json


@dataclass(frozen=True)
class Report:
    """What a command found in one input.

    Attributes
    ----------
    fields
        The input's JSON line, less its name. Values may be numpy arrays and scalars.
    file
        The contents of the input's output file, if one was asked for.
    """

    fields: Mapping[str, Any]
    file: bytes | None = None


@dataclass(frozen=True)
class Outcome:
    """A report or a failure, ready to print."""

    text: str
    file: bytes | None = None
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    """What to do with each input, and how to word the result: as JSON if `describe` is None."""

    work: Callable[[Path], Report]
    key: str
    describe: Callable[[Mapping[str, Any]], str] | None
    companions: tuple[str, ...] = ()

    def pack(self, name: str) -> dict[str, bytes]:
        """Read an input and its companions, for a worker that does not share this disk."""
        contents = {}
        for suffix in ("", *self.companions):
            with suppress(OSError):  # the worker will report the file as missing
                contents[suffix] = Path(name + suffix).read_bytes()
        return contents

    def attempt(self, name: str, packed: Mapping[str, bytes] | None = None) -> Outcome:
        """Do the work on one input; whatever goes wrong is that input's outcome."""
        path = Path(name)
        with ExitStack() as stack:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            try:
                if packed is not None:
                    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
                    for suffix, data in packed.items():
                        Path(f"{path}{suffix}").write_bytes(data)
                report = self.work(path)
                text = self._word(name, report.fields)
            except Exception as error:
                return self.failure(name, explain(error).replace(str(path), name))
        notes = dict.fromkeys(str(warning.message) for warning in caught)
        return Outcome(text, report.file, warnings=list(notes))

    def failure(self, name: str, message: str) -> Outcome:
        """Return the outcome of an input that failed."""
        message = as_text(message)
        return Outcome("" if self.describe else self._word(name, {"error": message}), error=message)

    def _word(self, name: str, fields: Mapping[str, Any]) -> str:
        if self.describe:
            return f"{format_value(as_text(name))}\n{self.describe(fields)}"
        return to_json({self.key: as_text(name), **fields})


def as_text(name: str) -> str:
    """Escape the bytes of a file name that are not text, which JSON cannot hold."""
    return os.fsencode(name).decode(errors="backslashreplace")
