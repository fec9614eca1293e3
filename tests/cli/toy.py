"""A command whose inputs say how it should behave, run as ``python toy.py toy FILE...``."""

import os
import sys
import time

import fgraph as fg
from fgraph import cli


def work(path):
    order = path.read_text()
    if order == "die":
        os._exit(9)
    if order == "fail":
        raise fg.FgraphError(f"{path} is bad")
    if order == "hang":
        print("working", file=sys.stderr, flush=True)
        sum(range(10**11))  # one long call, during which Python handles no signal
    time.sleep(0.3 * (order == "slow"))
    fields = {"order": order, "pid": os.getpid(), "jobs": os.environ.get("FGRAPH_JOBS")}
    return cli.Report(fields, order.encode())


def add_arguments(parser):
    parser.add_argument("files", nargs="+")
    parser.add_argument("--out")
    cli.add_runner_arguments(parser)


def run(args):
    return cli.run_inputs(args, args.files, work, key="file", out=args.out, out_suffix=".txt")


@fg.hookimpl
def fgraph_commands():
    return {"toy": cli.Command("Follow orders", add_arguments, run)}


if __name__ == "__main__":
    fg.registry.installed().register(sys.modules[__name__], "toy")
    sys.exit(cli.main())
