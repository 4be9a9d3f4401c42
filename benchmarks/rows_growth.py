"""What a command costs with nothing to do, and with ten times as much."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import Bench
from made_up import imaging_project, lab_results, random_files
from race import SLOW_RUNS, Entrant, Target, faster, race, under, within
from rows_verify import verified

_FILL_LOG = """
import sys
from datamgr.workspace import Workspace
with Workspace() as workspace, workspace.store.db.transaction():
    log = workspace.store.log
    for _ in range(int(sys.argv[1]) - log.head()[0]):
        summary = "Read every byte of 3 files (24 kB): as recorded."
        log.append("verify", "files@1", "ok", summary, {"quick": False, "findings": []})
"""
_LIBRARIES = """
import gc
gc.disable()
import click, pydantic, sqlcipher3
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
X25519PrivateKey.generate()
print(pydantic.create_model("One", x=(int, pydantic.Field(1)))())
gc.freeze()
"""
_MOST_SECONDS = 0.25  # half of 0.2.0's time, on the machine that the manual describes


def help_page(bench: Bench) -> list[Target]:
    entrants = [
        Entrant("datamgr --help", bench.datamgr("--help"), lambda out: "verify" in out),
        Entrant("dvc --help", [bench.theirs / "dvc", "--help"], lambda out: "status" in out),
    ]
    return [faster(*race(bench, "Print the help page", entrants))]


def small_home(bench: Bench) -> list[Target]:
    data = bench.data("one-table", lambda folder: lab_results(folder, 200))
    home = bench.home_for("labs", data)
    bench.run(bench.datamgr("fetch", "labs"), home=home)
    entrant = partial(_entrant, bench, home)
    entrants = [
        entrant("list", lambda out: "verified" in out),
        entrant("show", lambda out: "labs.csv" in out, "labs"),
        entrant("verify", lambda out: verified(out, 1), "--json"),
        Entrant("its libraries alone", [bench.ours / "python", "-c", _LIBRARIES], lambda out: "x=1" in out),
    ]
    *ours, _ = race(bench, "A home with one CSV file", entrants)
    return [
        Target(f"{one.seconds:.2f} s for {one.label} (at most {_MOST_SECONDS})", one.seconds <= _MOST_SECONDS)
        for one in ours
    ]


def many_files(bench: Bench) -> list[Target]:
    return _tenfold(bench, "files", 2 * bench.scaled(20_000), _with_files)


def long_log(bench: Bench) -> list[Target]:
    return _tenfold(bench, "log entries", bench.scaled(40_000), _with_log)


def _tenfold(
    bench: Bench, unit: str, count: int, entrants_for: Callable[[Bench, int], list[Entrant]]
) -> list[Target]:
    entrants = [
        entrant._replace(label=f"{entrant.label}, {amount:,}")
        for amount in (count, 10 * count)
        for entrant in entrants_for(bench, amount)
    ]
    timings = race(bench, f"{count:,} and {10 * count:,} {unit}", entrants, SLOW_RUNS)
    few, many = timings[: len(timings) // 2], timings[len(timings) // 2 :]
    growth = [within(large, small, 12) for small, large in zip(few, many, strict=True)]
    return [*growth, under(max(many, key=lambda timing: timing.peak), 1000)]


def _with_files(bench: Bench, count: int) -> list[Entrant]:
    name, tables = f"images-{count}", count // 2
    data = bench.data(name, lambda folder: imaging_project(folder, tables))
    home = bench.home_for(name, data)

    def listed(output: str) -> bool:
        shown = json.loads(output)
        return (len(shown["files"]), sum(table["rows"] for table in shown["tables"])) == (count, 3 * tables)

    entrant = partial(_entrant, bench, home)
    adopt = entrant(
        "adopt", lambda out: json.loads(out)["datasets"][0]["files"] == count, name, data, "--json"
    )
    return [
        adopt._replace(prepare=lambda: bench.home_for(name, data), reads=data),
        entrant("verify", lambda out: verified(out, count), "--json")._replace(reads=data),
        entrant("fetch", lambda out: f"{count:,} files" in out, name)._replace(reads=data),
        entrant("show", lambda out: name in out, name),
        entrant("show --json", listed, name),
    ]


def _with_log(bench: Bench, count: int) -> list[Entrant]:
    data = bench.data("three-small", lambda folder: random_files(folder, 3, 8192))
    home = bench.fresh(f"home-log-{count}")
    bench.run(bench.datamgr("add", "files", data / "files", "--terms", "MIT"), home=home)
    bench.run(bench.datamgr("fetch", "files"), home=home)
    bench.run([bench.ours / "python", "-c", _FILL_LOG, count], home=home)
    entrant = partial(_entrant, bench, home)
    return [
        entrant("log", lambda out: out.count("verify") >= count - 1),
        entrant("log --json", lambda out: len(json.loads(out)["events"]) >= count),
        entrant(
            "verify", lambda out: verified(out, 3) and json.loads(out)["log"]["length"] >= count, "--json"
        ),
        entrant("list", lambda out: "verified" in out),
    ]


def _entrant(
    bench: Bench, home: Path, label: str, did_the_job: Callable[[str], bool], *more: object
) -> Entrant:
    return Entrant(label, bench.datamgr(*label.split(), *more), did_the_job, home)
