"""``fgraph rotation``."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from fgraph import cli
from fgraph_images import Findings, image_command
from fgraph_rotation.plugin import METHODS

_PICTURES = {"centres": "draw", "strength": "draw_strength", "frieze": "draw_frieze"}


def _add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", choices=METHODS, default="graph", help="graph (the default), or the paper's")
    add("--draw", choices=_PICTURES, default="centres", help="what --out shows (default: centres)")
    cli.add_inference_arguments(parser)


def _analyse(image: Any, args: Namespace) -> Findings:
    from fgraph_rotation.detection import detect

    found = detect(image, args.method, top=args.top, **cli.inference_options(args))
    fields: dict[str, Any] = {"centres": [centre.to_dict() for centre in found.centres]}
    if found.result is not None:
        fields |= {"algorithm": found.result.algorithm, "exact": found.result.exact}
    return Findings(fields, getattr(found, _PICTURES[args.draw]))


def _describe(fields: Mapping[str, Any]) -> str:
    table = cli.format_fields({"centres": fields["centres"]}) if fields["centres"] else "no centres"
    if fields.get("exact", True):
        return table
    return f"{table}\nThe scores are approximate ({fields['algorithm']})."


ROTATION = image_command(
    "Find centres of rotational symmetry in images",
    add_arguments=_add_arguments,
    analyse=_analyse,
    describe=_describe,
)
