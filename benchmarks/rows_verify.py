"""Proving that files are as they were."""

import json
import os
import shutil
import sys
from pathlib import Path

from bench import Bench
from made_up import hashes_of, random_files
from race import Entrant, Target, faster, race, within


def large_files(bench: Bench) -> list[Target]:
    size = bench.scaled(2**30)
    data = bench.data("four-large", lambda folder: random_files(folder, 4, size))
    hashes = hashes_of(data)
    script = bench.peer("hash_in_two_threads.py", *(data / "files" / path for path in hashes))
    entrants = [
        _datamgr(bench, data, size),
        Entrant(
            "hashlib in two threads", script, lambda out: out.split() == list(hashes.values()), reads=data
        ),
    ]
    ours, bare = race(bench, f"Verify 4 x {size / 2**20:,.0f} MiB", entrants)
    return [within(ours, bare, 1.25)]


def small_files(bench: Bench) -> list[Target]:
    count, size = bench.scaled(20_000), 8192
    data = bench.data("many-small", lambda folder: random_files(folder, count, size))
    bag, repository = bench.fresh("bag"), bench.fresh("dvc")
    shutil.copytree(data / "files", bag, copy_function=os.link, dirs_exist_ok=True)
    bagit = [bench.theirs / "python", "-m", "bagit", "--quiet"]
    bench.run([*bagit, "--sha256", bag])
    listed = (bag / "manifest-sha256.txt").read_text().split()[::2]
    shutil.copytree(data / "files", repository / "files")
    for words in ("init --no-scm", "add files", "status"):
        bench.run([bench.theirs / "dvc", *words.split()], cwd=repository)

    # bagit says nothing, and exits 1 unless every file matches its list.
    same_list = sorted(listed) == sorted(hashes_of(data).values())
    entrants = [
        _datamgr(bench, data, size),
        Entrant("bagit --validate", [*bagit, "--validate", bag], lambda _: same_list, reads=bag),
        Entrant(
            "dvc status",
            [bench.theirs / "dvc", "status"],
            lambda out: "up to date" in out,
            cwd=repository,
            reads=repository,
        ),
    ]
    ours, *peers = race(bench, f"Verify {count:,} x 8 KiB", entrants)
    return [faster(ours, peer) for peer in peers]


def verified(output: str, files: int, size: int | None = None) -> bool:
    report = json.loads(output)
    (dataset,) = report["datasets"]
    return (
        report["ok"]
        and not report["quick"]
        and dataset["files"] == files
        and size in (None, dataset["bytes"])
    )


def _datamgr(bench: Bench, data: Path, size: int) -> Entrant:
    home, hashes = bench.home_for("files", data / "files"), hashes_of(data)
    bench.run(bench.datamgr("fetch", "files"), home=home)
    if bench.hashes(home, "files") != hashes:
        sys.exit("datamgr recorded other hashes than the files have.")
    command = bench.datamgr("verify", "--json")
    return Entrant(
        "datamgr verify",
        command,
        lambda out: verified(out, len(hashes), len(hashes) * size),
        home,
        reads=data,
    )
