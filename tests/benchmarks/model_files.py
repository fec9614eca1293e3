"""Time reading and writing model files, beside pyAgrum and pgmpy.

    python tests/benchmarks/model_files.py MODEL... [--peers PYTHON]

PYTHON is the interpreter of an environment that has the peers. Times are the least CPU time of
several calls, in milliseconds. A peer that refuses a file gets a dash.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def least_time(call):
    times = []
    while len(times) < 20 and sum(times) < 1:
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return round(1000 * min(times), 2)


def fgraph_calls(path):
    import fgraph as fg

    return fg.load, fg.save


def pyagrum_calls(path):
    import pyagrum as gum

    if path.read_text().startswith("MARKOV"):
        return gum.loadMRF, gum.saveMRF
    return gum.loadBN, gum.saveBN


def pgmpy_calls(path):
    from pgmpy import readwrite

    name = {".bif": "BIF", ".bifxml": "XMLBIF"}[path.suffix]
    reader, writer = getattr(readwrite, f"{name}Reader"), getattr(readwrite, f"{name}Writer")
    return lambda p: reader(p).get_model(), lambda model, p: Path(p).write_text(str(writer(model)))


LIBRARIES = {"fgraph": fgraph_calls, "pyAgrum": pyagrum_calls, "pgmpy": pgmpy_calls}


def measure(library, source):
    """Return the times to read and to write one file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model" + source.suffix.replace(".xml", ".bifxml"))
        shutil.copyfile(source, path)
        try:
            load, save = LIBRARIES[library](path)
            model = load(str(path))
            return least_time(lambda: load(str(path))), least_time(lambda: save(model, str(path)))
        except Exception:
            if library == "fgraph":
                raise
            return None, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--only", choices=LIBRARIES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        print(json.dumps([measure(args.only, path) for path in args.models]))
        return
    from fgraph.cli import format_table

    columns = {"model": [path.name for path in args.models]}
    for library in LIBRARIES if args.peers else ["fgraph"]:
        python = sys.executable if library == "fgraph" else args.peers
        command = [python, __file__, "--only", library, *args.models]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        times = json.loads(next(line for line in lines.splitlines() if line.startswith("[[")))
        columns[f"{library} read"], columns[f"{library} write"] = zip(*times, strict=True)
    print(format_table(zip(*columns.values(), strict=True), list(columns)))


if __name__ == "__main__":
    main()
