"""The command that runs an image plug-in over files and folders."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fgraph import cli

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")


@dataclass(frozen=True)
class Findings:
    """What a plug-in found in one image.

    Attributes
    ----------
    fields
        The JSON line, less ``image``: ``{"centres": [...]}``, say. Numpy values are welcome.
    draw
        Returns the picture for ``--out``, an RGB array or a matplotlib figure. It is called only
        when a picture is wanted.
    """

    fields: Mapping[str, Any]
    draw: Callable[[], Any]


Analyse = Callable[[Any, Namespace], Findings]


def image_command(
    help: str,
    *,
    add_arguments: Callable[[ArgumentParser], None],
    analyse: Analyse,
    describe: Callable[[Mapping[str, Any]], str] = cli.format_fields,
) -> cli.Command:
    """Make a command that takes images and folders of them, for the ``fgraph_commands`` hook.

    It has ``--top`` and ``--out``, and the runner's ``--json``, ``--jobs``, ``--output``,
    ``--resume`` and ``--scheduler``.

    Parameters
    ----------
    help
        One line for ``fgraph --help``.
    add_arguments
        Declares the plug-in's own flags. `fgraph.cli.add_inference_arguments` adds ``--algorithm``,
        ``--schedule`` and the rest, and `fgraph.cli.inference_options` reads them back.
    analyse
        ``analyse(image, args) -> Findings``, where `image` is as `read_image` returns it and
        ``args.top`` is a count or None. It may run in another process. Import heavy modules
        inside it, so that ``fgraph --help`` stays quick.
    describe
        From the fields to the text shown without ``--json``. The default makes a table of each
        list of records.

    Examples
    --------
    >>> def analyse(image, args):
    ...     return Findings({"mean": image.mean()}, draw=lambda: 255 - image)
    >>> MEAN = image_command("Average images", add_arguments=lambda _: None, analyse=analyse)
    """

    def add_all_arguments(parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("images", nargs="+", metavar="IMAGE", help="image files, or folders of them")
        add("--top", type=cli.positive_int, metavar="N", help="the N best, believed or not")
        add("--out", metavar="PATH", help="draw the result to this file, or into this folder")
        add_arguments(parser)
        cli.add_runner_arguments(parser)

    def run(args: Namespace) -> int:
        from fgraph_images.writing import picture_suffix

        inputs = cli.find_inputs(args.images, _SUFFIXES)
        one_file = args.out and not cli.names_a_folder(args.out)
        suffix = picture_suffix(args.out) if one_file else ".png"
        work = partial(_report, analyse, args, suffix)
        return cli.run_inputs(
            args, inputs, work, key="image", describe=describe, out=args.out, out_suffix=suffix
        )

    return cli.Command(help, add_all_arguments, run)


def _report(analyse: Analyse, args: Namespace, suffix: str, path: Path) -> cli.Report:
    from fgraph_images.reading import read_image
    from fgraph_images.writing import encode_picture

    findings = analyse(read_image(path), args)
    picture = encode_picture(findings.draw(), suffix) if args.out else None
    return cli.Report(findings.fields, picture)
