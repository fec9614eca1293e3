"""``fgraph compare``: one table of several algorithms on each model."""

from __future__ import annotations

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import Any

import fgraph as fg
from fgraph.cli.command import Command
from fgraph.cli.commands.models import Observations, add_model_arguments, run_models
from fgraph.cli.jobs import Report
from fgraph.cli.options import add_inference_arguments, inference_options
from fgraph.cli.runner import add_runner_arguments


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    try:
        return name.replace("-", "_"), json.loads(value)
    except ValueError:
        return name.replace("-", "_"), value


def _add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add(
        "--algorithms",
        "--algorithm",
        action="extend",
        type=lambda text: text.split(","),
        metavar="A,B/SCHEDULE",
        help="by default, all that can do the task",
    )
    add("--task", choices=["marginals", "map"], help="by default, marginals")
    add("--builder", metavar="B", help="make each graph with this plug-in's builder")
    add("--option", action="append", type=_option, metavar="NAME=VALUE", help="for the builder")
    add_inference_arguments(parser, algorithm=False)
    add_runner_arguments(parser)


def _run(args: Namespace) -> int:
    return run_models(args, partial(_compare, inference_options(args)))


def _compare(options: dict[str, Any], observed: Observations, path: Path) -> Report:
    from fgraph.comparison import build

    args = observed.args
    source = path if args.builder else fg.load(path, args.format)
    graph = build(source, args.builder, dict(args.option or ()))
    evidence = observed.on(graph, path)
    table = fg.compare(graph, args.algorithms, task=args.task, evidence=evidence, **options)
    return Report({"algorithms": list(table)})


COMMAND = Command("Compare algorithms on a model: time, answer and error", _add_arguments, _run)
