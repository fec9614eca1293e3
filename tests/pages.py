"""Read the fenced blocks of the manual's pages."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
FENCED = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    code: str
    line: int

    def save(self, folder):
        """Write a block that opens with `# some/file.ext` to that file, and say if it was one."""
        if named := re.match(r"# ([\w/-]+\.\w+)\n", self.code):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(self.code[named.end() :], "utf-8")
        return bool(named)


def blocks(page):
    text = page.read_text("utf-8")
    return [
        Block(found[1], textwrap.dedent(found[2]), text.count("\n", 0, found.start(2)))
        for found in FENCED.finditer(text)
    ]
