"""The ``--output`` file: results are kept as they come, and the file appears when it is whole."""

import os
from collections.abc import Sequence
from pathlib import Path

import orjson

from fgraph.cli.task import as_text
from fgraph.errors import FgraphError
from fgraph.files import explained, write_whole


class Journal:
    """JSON lines that collect in ``FILE.partial`` and become ``FILE`` at the end of the run."""

    def __init__(self, path: str, key: str) -> None:
        self.path = Path(path)
        self.partial = Path(f"{path}.partial")
        self._key = key
        self._lines: dict[str, bytes] = {}

    def start(self, *, resume: bool) -> None:
        """Begin afresh, or from the successes of the latest run; its failures are tried again."""
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise FgraphError(f"--output {self.path} must be an ordinary file")
        if resume and (self.partial.exists() or self.path.exists()):
            self._recall(self.partial if self.partial.exists() else self.path)
        write_whole(self.partial, b"".join(self._lines.values()))

    def __contains__(self, name: str) -> bool:
        return as_text(name) in self._lines

    def add(self, name: str, text: str) -> None:
        """Keep one input's line."""
        line = self._lines[as_text(name)] = f"{text}\n".encode()
        with explained("write", self.partial), self.partial.open("ab") as file:
            file.write(line)

    def finish(self, names: Sequence[str]) -> None:
        """Write the file in the order of `names`, after earlier lines about other inputs."""
        rank = {as_text(name): i for i, name in enumerate(names)}
        order = sorted(self._lines, key=lambda name: rank.get(name, -1))
        write_whole(self.path, b"".join(self._lines[name] for name in order))
        self.partial.unlink()

    def _recall(self, path: Path) -> None:
        with explained("read", path):
            *lines, cut_short = path.read_bytes().split(b"\n")
        if not cut_short.startswith(b"{"):
            lines.append(cut_short)
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = orjson.loads(line)
                name = str(record[self._key])
            except (ValueError, TypeError, KeyError):
                raise FgraphError(
                    f"{path}, line {number}: cannot resume, as this is no result of this command"
                ) from None
            if "error" not in record:
                self._lines[name] = line + b"\n"
