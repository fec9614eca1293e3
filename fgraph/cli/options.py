"""The flags that choose and tune inference, shared by every command that runs it."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from fgraph import registry

_TUNING = ("max_iters", "damping", "tol", "seed", "time_limit", "memory_limit", "trees", "pooling")


def positive_int(text: str) -> int:
    """Read a flag's value as a whole number, 1 or more."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number of 1 or more, got {text!r}")
    return int(text)


def byte_count(text: str) -> int:
    """Read a size such as ``500M`` or ``1.5GB``; the multiples are powers of 1024."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) *(?:([kmgt])i?)?b?", text.lower())
    if not match:
        raise ArgumentTypeError(f"expected a size such as 500M or 2G, got {text!r}")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def add_inference_arguments(parser: ArgumentParser, *, algorithm: bool = True) -> None:
    """Add ``--algorithm`` (unless told not to), ``--schedule``, and the tuning flags.

    Each defaults to None, which leaves the choice to whatever runs the inference.
    """
    add = parser.add_argument_group("inference").add_argument
    if algorithm:
        add("--algorithm", metavar="A", help="'fgraph list' shows those installed")
        add("--trees", type=int, metavar="N", help="for mstb: how many spanning trees")
        add("--pooling", metavar="P", help="for mstb: minimum or geometric")
    add("--schedule", metavar="S", help="the order in which messages are sent")
    add("--max-iters", type=int, metavar="N", help="stop after this many iterations")
    add("--damping", type=float, metavar="D", help="weight of the old message, from 0 to below 1")
    add("--tol", type=float, metavar="T", help="stop when no log message changes by more")
    add("--seed", type=int, metavar="N", help="seed of any random choices")
    add("--time-limit", type=float, metavar="SECONDS", help="return the best answer so far by then")
    add("--memory-limit", type=byte_count, metavar="SIZE", help="budget for exact inference, as 2G")


def inference_options(args: Namespace) -> dict[str, Any]:
    """Return the inference flags that were given, as keyword arguments for `fgraph.infer`."""
    given = {name: getattr(args, name, None) for name in ("algorithm", "schedule", *_TUNING)}
    options = {name: value for name, value in given.items() if value is not None}
    for name in ("algorithm", "schedule"):
        if name in options:
            registry.installed().get(f"{name}s", options[name])  # refuses an unknown name
    return options
