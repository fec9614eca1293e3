"""The ``--output`` file: results are kept as they come, and the file appears when it is whole."""

import hashlib
import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from fgraph.cli.console import tell
from fgraph.cli.jobs import as_text
from fgraph.errors import FgraphError
from fgraph.files import explained, write_whole

# These may change between a run and its resumption, since no result depends on them.
_NEUTRAL_FLAGS = {"output", "resume", "jobs", "scheduler", "json"}


class Journal:
    """Results that collect in ``FILE.partial``, and become ``FILE`` at the end of the run.

    The partial file opens with the run's flags. Each later line is ``[name, succeeded, text]``.

    Parameters
    ----------
    args
        The command's flags, with ``output`` and ``resume``.
    key
        The field that names the input in a JSON line. Its plural is the flag that lists the
        inputs, to which a resumed run may add.
    common
        Files that every result depends on, which a resumed run must find unchanged.
    header
        The first line of a CSV file. Without it, the results are JSON lines.
    """

    def __init__(self, args: Namespace, key: str, common: Sequence[str], header: str) -> None:
        self.path, self.partial = Path(args.output), Path(f"{args.output}.partial")
        self._resume, self._key, self._header = args.resume, key, header
        self._flags = {
            f"--{name.replace('_', '-')}": ascii(value)
            for name, value in vars(args).items()
            if name not in (*_NEUTRAL_FLAGS, f"{key}s")
        }
        for name in filter(os.path.isfile, common):
            with explained("read", name), open(name, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
            self._flags[f"the checksum of {as_text(name)}"] = digest
        self._texts: dict[str, str] = {}

    def start(self) -> None:
        """Begin afresh, or from the successes of the latest run; its failures are tried again."""
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise FgraphError(f"--output {self.path} must be an ordinary file")
        if self._resume and self.partial.exists():
            self._recall(self.partial)
        elif self._resume and self.path.exists() and not self._header:
            self._recall(self.path)
            tell(f"keeping {len(self._texts)} results in {self.path}, whatever flags gave them")
        write_whole(self.partial, orjson.dumps(self._flags) + b"\n" + _entries(self._texts, True))

    def __contains__(self, name: str) -> bool:
        return as_text(name) in self._texts

    def add(self, texts: Mapping[str, str], *, succeeded: bool) -> None:
        """Keep the results of some inputs."""
        self._texts |= texts
        with explained("write", self.partial), self.partial.open("ab") as file:
            file.write(_entries(texts, succeeded))

    def finish(self, names: Sequence[str]) -> None:
        """Write the file in the order of `names`, after earlier results for other inputs."""
        rank = {as_text(name): i for i, name in enumerate(names)}
        texts = [self._texts[name] for name in sorted(self._texts, key=lambda n: rank.get(n, -1))]
        write_whole(self.path, "\n".join([*filter(None, [self._header]), *texts, ""]).encode())
        self.partial.unlink()

    def _recall(self, path: Path) -> None:
        with explained("read", path):
            lines = path.read_bytes().rstrip().split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                record = orjson.loads(line)
                if path == self.path:
                    name, succeeded, text = record[self._key], "error" not in record, line.decode()
                elif number == 1:
                    self._require_same_flags({**record})
                    continue
                else:
                    name, succeeded, text = record
            except FgraphError:
                raise
            except (ValueError, TypeError, KeyError):
                if number == len(lines) and line[:1] in b"[{":  # cut short by the interruption
                    break
                message = f"{path}, line {number}: cannot resume, as this is not a result"
                raise FgraphError(message) from None
            if succeeded:
                self._texts[str(name)] = text

    def _require_same_flags(self, earlier: dict[str, str]) -> None:
        for name in self._flags | earlier:
            if earlier.get(name) != self._flags.get(name):
                raise FgraphError(
                    f"cannot resume {self.path}: {name} was {earlier.get(name)} "
                    f"and is now {self._flags.get(name)}; leave out --resume to start again"
                )


def _entries(texts: Mapping[str, str], succeeded: bool) -> bytes:
    return b"".join(orjson.dumps([name, succeeded, text]) + b"\n" for name, text in texts.items())
