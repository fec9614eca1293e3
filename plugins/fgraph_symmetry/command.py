"""The commands ``fgraph symmetry`` and ``fgraph demo``."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from typing import Any

import fgraph_symmetry as symmetry
from fgraph import FgraphError, cli
from fgraph_images import Findings, image_command

_DENSE_FLAGS: dict[str, tuple[type, str]] = {
    "node_spacing": (int, "pixels between nodes (default: 4 labels)"),
    "label_spacing": (int, "pixels between labels (default: 128 labels along the longer side)"),
    "neighbours": (int, "4 (default), 8, 12 or 16"),
    "kernel": (int, "odd size of the binomial descriptor"),
    "extension": (str, "of the image, for the descriptor: reflect (default), constant or periodic"),
    "contrast": (float, "tolerance of grey level, where white is 1 (default: 0.05)"),
    "sigma": (float, "tolerance of distance, in pixels (default: 1 label)"),
    "rho": (float, "root of the compatibility's floor (default: 0.1)"),
    "boundary": (str, "scaling (default), periodic, mirror, torus or none"),
}


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"expected a point such as 120,45, got {text!r}") from None
    return x, y


def _counts(text: str) -> list[int]:
    return [cli.positive_int(part) for part in text.split(",")]


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", choices=["photo", "dense"], default="photo", help="dense is the thesis's own"
    )
    add = parser.add_argument_group("belief maps, drawn by --out").add_argument
    add("--query", type=_point, metavar="X,Y", help="draw where this point's mates lie")
    add("--gamma", type=float, metavar="G", help="brighten weak beliefs; try 3")
    add("--compare", metavar="A,B/S", help="a row for each algorithm, or algorithm/schedule")
    add("--iterations", type=_counts, metavar="N,M", help="a column after each of these counts")
    cli.add_inference_arguments(parser)
    add = parser.add_argument_group("the dense model").add_argument
    for name, (kind, description) in _DENSE_FLAGS.items():
        add(
            f"--{name.replace('_', '-')}",
            type=kind,
            help=description,
            metavar=kind.__name__.upper(),
        )


def _analyse(image: Any, args: Namespace) -> Findings:
    if args.query is None and (args.compare or args.iterations or args.gamma is not None):
        raise FgraphError("--compare, --iterations and --gamma need --query X,Y")
    if args.query is not None and not args.out:
        raise FgraphError("--query draws a belief map, so it needs --out PATH")
    given = {name: value for name in _DENSE_FLAGS if (value := getattr(args, name)) is not None}
    options = cli.inference_options(args)
    algorithm = options.pop("algorithm", None)
    model = symmetry.build_model(image, args.model, **given)
    if args.query is not None:
        model.check_query(args.query)
    result = model.infer(algorithm, **options)
    found = model.extract(result, args.top)

    def draw() -> Any:
        if args.query is None:
            return symmetry.draw_symmetries(image, found)
        if args.compare or args.iterations:
            rows = args.compare.split(",") if args.compare else [result.algorithm]
            columns = {"iterations": args.iterations} if args.iterations else {}
            return symmetry.compare_beliefs(
                model, args.query, rows, gamma=args.gamma, **columns, **options
            )
        beliefs = model.belief_map(result, args.query)
        return symmetry.draw_beliefs(image, beliefs, args.query, args.gamma)

    entries = [item.to_dict() for item in found]
    fields = {"algorithm": result.algorithm, "exact": result.exact, "symmetries": entries}
    return Findings(fields, draw)


def _describe(fields: Mapping[str, Any]) -> str:
    rows = [
        (entry["kind"], round(entry["score"]), len(entry["points"]), _place(entry))
        for entry in fields["symmetries"]
    ]
    return cli.format_table(rows, ["kind", "score", "points", "where"]) if rows else "no symmetries"


def _place(entry: Mapping[str, Any]) -> str:
    import numpy as np

    if "axis" in entry:
        return "axis from ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})".format(*entry["axis"])
    if "centre" in entry:
        return "by {:.0f} degrees about ({:.0f}, {:.0f})".format(entry["angle"], *entry["centre"])
    centre = np.mean(entry["points"], axis=0)
    mate = np.dot(entry["matrix"], [*centre, 1])
    return "({:.0f}, {:.0f}) goes to ({:.0f}, {:.0f})".format(*centre, *mate)


def _add_demo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", default="demo.png", metavar="PATH", help="default: demo.png")
    cli.add_inference_arguments(parser)


def _run_demo(args: Namespace) -> int:
    from fgraph_images import write_picture
    from fgraph_symmetry.demo import demonstrate

    found, picture = demonstrate(**cli.inference_options(args))
    write_picture(picture, args.out)
    print(_describe({"symmetries": [item.to_dict() for item in found]}))
    print(f"\nThe picture is in {args.out}. Next, try: fgraph symmetry PHOTO --out found.png")
    return 0


SYMMETRY = image_command(
    "Find the parts of images that are mirrored, turned or repeated",
    add_arguments=_add_arguments,
    analyse=_analyse,
    describe=_describe,
)
DEMO = cli.Command(
    "Find the symmetries of a drawn scene, and show them", _add_demo_arguments, _run_demo
)
