"""What a command is."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """One subcommand of ``fgraph``, as the ``fgraph_commands`` hook returns it.

    Attributes
    ----------
    help
        One line for ``fgraph --help``.
    add_arguments
        Declares the command's flags on its parser.
    run
        Does the work, and returns the exit status. An `FgraphError` that it raises is printed
        as one line, with status 1.
    """

    help: str
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], int]
