import json
from types import SimpleNamespace

import pytest

import fgraph as fg
from fgraph.cli import main
from fgraph.registry import KINDS, Registry


def plugin(**offers):
    """Return a plug-in that offers, for each kind, the given mapping."""
    return SimpleNamespace(
        **{f"fgraph_{kind}": fg.hookimpl(_giving(offer)) for kind, offer in offers.items()}
    )


def _giving(offer):
    return lambda: offer


def names(registry):
    return {kind: list(registry.entries(kind)) for kind in KINDS}


def test_a_fresh_registry_has_the_built_ins_and_shares_nothing():
    registry = Registry()
    registry.register(plugin(algorithms={"mine": "fgraph:TRW"}), "toy")
    assert registry.get("algorithms", "mine") is fg.TRW
    assert registry.entries("algorithms")["mine"].plugin == "toy"
    assert "mine" not in fg.registry.installed().entries("algorithms")
    registry.unregister("toy")
    assert names(registry) == names(Registry())
    assert {e.plugin for kind in KINDS for e in registry.entries(kind).values()} == {"fgraph"}


def test_all_that_is_installed_loads():
    registry = fg.registry.installed()
    assert registry.broken == {}
    assert all(entry.load() for kind in KINDS for entry in registry.entries(kind).values())


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        ({"schedules": {"serial": fg.Serial}}, "'toy' and 'fgraph' both offer 'serial'"),
        ({"shedules": {}}, "unknown hook 'fgraph_shedules'"),
        ({"schedules": [fg.Serial]}, "fgraph_schedules must return a mapping from names"),
        ({"schedules": {3: fg.Serial}}, "fgraph_schedules must return a mapping from names"),
    ],
)
def test_a_faulty_plug_in_adds_nothing_and_can_be_mended(offers, message):
    registry = Registry()
    with pytest.raises(fg.FgraphError, match=message):
        registry.register(plugin(algorithms={"mine": fg.TRW}, **offers), "toy")
    assert names(registry) == names(Registry())
    registry.register(plugin(algorithms={"mine": fg.TRW}), "toy")
    assert registry.get("algorithms", "mine") is fg.TRW


def test_a_name_is_taken_once():
    registry = Registry()
    with pytest.raises(fg.FgraphError, match="'fgraph' is already registered"):
        registry.register(plugin(), "fgraph")
    assert names(registry) == names(Registry())


def test_an_address_is_imported_only_when_it_is_used():
    registry = Registry()
    registry.register(plugin(builders={"late": "no_such_module:build"}), "toy")
    with pytest.raises(fg.FgraphError, match=r"'toy' could not load 'late'.*no_such_module"):
        registry.get("builders", "late")
    with pytest.raises(fg.FgraphError, match="did you mean 'late'"):
        registry.get("builders", "lates")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Install a plug-in that fails on import, and one with a command that does."""
    (tmp_path / "toy_broken.py").write_text("raise RuntimeError('no licence')")
    (tmp_path / "toy_sound.py").write_text(
        "import fgraph\n@fgraph.hookimpl\n"
        "def fgraph_commands(): return {'shaky': 'toy_broken:COMMAND'}"
    )
    (info := tmp_path / "toy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[fgraph]\nbroken = toy_broken\nsound = toy_sound\n")
    monkeypatch.syspath_prepend(tmp_path)
    fg.registry.installed.cache_clear()
    yield
    fg.registry.installed.cache_clear()


def test_a_broken_plug_in_is_reported_and_stops_nothing_else(site, capsys):
    assert main(["list", "--json"]) == 0
    out, err = capsys.readouterr()
    records = {record["name"]: record for record in map(json.loads, out.splitlines())}
    assert records["broken"]["error"] == "no licence"
    assert (records["shaky"]["plugin"], records["trw"]["plugin"]) == ("sound", "fgraph")
    assert err == "fgraph: warning: plug-in 'broken' is left out: no licence\n"
    with pytest.raises(SystemExit):
        main(["--help"])
    out, err = capsys.readouterr()
    assert "infer" in out
    assert "the command 'shaky' is broken" in err
    assert main(["shaky"]) == 1
