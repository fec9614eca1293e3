"""XMLBIF 0.3, the XML form of a Bayesian network. In a ``TABLE`` the child changes fastest."""

from __future__ import annotations

import html
import math
import re
from collections import defaultdict
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from fgraph import limits
from fgraph.convert.families import families
from fgraph.errors import FgraphError
from fgraph.formats.base import Format, FormatError, at_line
from fgraph.formats.network import Network, read_numbers
from fgraph.formats.numbers import format_rows
from fgraph.model.graph import FactorGraph

_OLDER_TAGS = {"PROBABILITY": "DEFINITION", "VALUE": "OUTCOME"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Record(NamedTuple):
    """A VARIABLE or a DEFINITION, with the texts of its children by tag."""

    tag: str
    line: int
    texts: dict[str, list[str]]

    def only(self, tag: str) -> str:
        if len(self.texts[tag]) != 1:
            raise FgraphError(f"expected one {tag} in this {self.tag}, got {len(self.texts[tag])}")
        return self.texts[tag][0]


class _Scanner:
    """Collects the records as expat meets them, since a tree would not know their lines."""

    def __init__(self, data: bytes) -> None:
        self.records: list[_Record] = []
        self._open: list[tuple[str, bool]] = []
        self._text: list[str] = []
        self._networks = 0
        self._data = data.lstrip()  # XML allows nothing before its declaration
        self._skipped = data.count(b"\n", 0, len(data) - len(self._data))
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.specified_attributes = True  # a DTD's default would be copied for every element
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity

    def scan(self) -> list[_Record]:
        try:
            with at_line(self._line):
                self._parser.Parse(self._data, True)
        except FgraphError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:  # or an unknown encoding
            reason = str(error).partition(": line")[0]
            raise FormatError(f"this is not well-formed XML: {reason}", self._line()) from None
        return self.records

    def _line(self) -> int:
        return self._parser.CurrentLineNumber + self._skipped

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = _OLDER_TAGS.get(tag := tag.upper(), tag)
        self._open.append((tag, attributes.get("xml:space") == "preserve"))
        self._text.clear()
        if len(self._open) > limits.MAX_NESTING:
            limits.require("nested elements", len(self._open), limits.MAX_NESTING)
        if tag in ("VARIABLE", "DEFINITION"):
            self.records.append(_Record(tag, self._line(), defaultdict(list)))
            kind = attributes.get("TYPE", attributes.get("type", "")).lower()
            if kind in ("decision", "utility"):
                raise FgraphError(f"expected a Bayesian network, got a {kind} variable")
        elif tag == "NETWORK":
            self._networks += 1
            limits.require("networks in one file", self._networks, 1)

    def _end(self, _: str) -> None:
        tag, verbatim = self._open.pop()
        if self._open and self.records and self._open[-1][0] == self.records[-1].tag:
            text = "".join(self._text)
            self.records[-1].texts[tag].append(text if verbatim else text.strip())

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise FgraphError(f"the XML entity {name!r} is refused: entities can expand without bound")


def read(data: bytes) -> FactorGraph:
    network, line = Network(), None
    with at_line(lambda: line):
        for record in sorted(_Scanner(data).scan(), key=lambda record: record.tag != "VARIABLE"):
            line = record.line
            if record.tag == "VARIABLE":
                network.add_variable(record.only("NAME"), record.texts["OUTCOME"], line)
                continue
            scope, shape = network.family(record.only("FOR"), record.texts["GIVEN"])
            values = np.array(read_numbers(record.only("TABLE"), math.prod(shape)))
            network.add_table(scope, values.reshape(shape), line)
    return network.finish()


def write(graph: FactorGraph) -> bytes:
    tables, names = families(graph), graph.names
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    lines.append("<NAME>unknown</NAME>")
    for variable, name in enumerate(names):
        outcomes = [_element("OUTCOME", state) for state in graph.state_names(variable)]
        lines += ['<VARIABLE TYPE="nature">', _element("NAME", name), *outcomes, "</VARIABLE>"]
    for name, (parents, table) in zip(names, tables, strict=True):
        given = [_element("GIVEN", names[parent]) for parent in parents]
        values = f"  <TABLE>{format_rows(table.reshape(1, -1)).decode()}</TABLE>"
        lines += ["<DEFINITION>", _element("FOR", name), *given, values, "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""]).encode()


def _element(tag: str, text: str) -> str:
    if _NOT_XML.search(text):
        raise FgraphError(f"XML cannot hold the name {text!r}")
    space = ' xml:space="preserve"' * (text != text.strip())
    escaped = html.escape(text, quote=False).replace("\r", "&#13;")
    return f"  <{tag}{space}>{escaped}</{tag}>"


FORMAT = Format((".xmlbif", ".xml", ".bifxml"), read, write)
