"""Time `datamgr index` and `datamgr scan` as whole commands, on made-up notes.

python benchmarks/scan_speed.py SCRATCH_FOLDER --index-mb 3500 --scan-mb 300

MB are of text, after any unpacking. "A core" is MB for each second of CPU time, summed over all processes.
The folder needs about one and a half times --index-mb, and is left as it was found.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import tomli_w
from scan_notes import WRITERS, make_notes, write_csv_gz, write_json_lines

FILE_MB = 10  # of each file of the scanned corpus, but for the formats that come as one large file
LARGE_FILES = ("jsonl", "csv.gz")
SCANS = 3  # of each corpus; the one with the median processor time is shown


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: int


def run(*arguments, status=0, cwd=None, watch=True):
    """Memory is the peak of all processes' resident sizes added together."""
    before, start, memory = os.times(), time.perf_counter(), 0
    command = [sys.executable, "-m", "datamgr", *map(str, arguments)]
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=said, stderr=said)
        while watch and process.poll() is None:
            with suppress(psutil.Error):
                main = psutil.Process(process.pid)
                memory = max(memory, sum(p.memory_info().rss for p in [main, *main.children(True)]))
            time.sleep(0.05)
        if process.wait() != status:
            said.seek(0)
            raise SystemExit(f"{command} did not exit {status}:\n{said.read().decode()[-2000:]}")
    wall, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(wall, cpu, memory)


def show(label, megabytes, cost):
    print(
        f"{label:24}{megabytes:>6} MB {cost.wall:>7.1f} s {megabytes / cost.wall:>6.1f} MB/s "
        f"{megabytes / cost.cpu:>6.1f} MB/s a core {cost.cpu / cost.wall:>5.1f} cores "
        f"{cost.memory / 1e6:>6.0f} MB resident",
        flush=True,
    )


def index(scratch, megabytes):
    (scratch / "notes").mkdir()
    write_csv_gz(scratch / "notes" / "notes.csv.gz", make_notes(megabytes * 1e6, seed=1))
    recipe = {
        "name": "notes",
        "terms": "confidential",
        "sources": [{"kind": "local", "folder": str(scratch / "notes")}],
        "tables": [
            {"name": "notes", "file": "notes.csv.gz", "id_column": "note_id", "text_columns": ["text"]}
        ],
    }
    recipes = scratch / "home" / "catalog" / "recipes"
    recipes.mkdir(parents=True)
    (recipes / "notes.toml").write_text(tomli_w.dumps(recipe))
    run("fetch", "notes")
    show("index", megabytes, run("index", "notes"))
    size = sum(file.stat().st_size for file in (scratch / "home" / "index").rglob("prints"))
    print(f"The index takes {size / 1e6:,.0f} MB.")


def scan(scratch, megabytes, formats):
    for ending in formats:
        count = 1 if ending in LARGE_FILES else max(megabytes // FILE_MB, 1)
        with tempfile.TemporaryDirectory(dir=scratch) as corpus:
            for number in range(count):
                WRITERS[ending](
                    Path(corpus, f"{number}.{ending}"), make_notes(megabytes * 1e6 / count, 2 + number)
                )
            costs = sorted((run("scan", corpus, "--strict") for _ in range(SCANS)), key=lambda cost: cost.cpu)
            show(f"scan {ending}", megabytes, costs[SCANS // 2])
    write_json_lines(scratch / "leak.jsonl", make_notes(megabytes * 1e6 / 4, seed=1))
    show("scan, every note a leak", megabytes // 4, run("scan", scratch / "leak.jsonl", status=1))


def commit(scratch):
    """Half the files are source code, and half are results that look like the indexed notes."""
    folder = scratch / "repository"
    folder.mkdir()
    for number, source in enumerate(sorted(Path(os.__file__).parent.glob("[a-z]*.py"))[:10]):
        (folder / f"code{number}.py").write_bytes(source.read_bytes())
        write_json_lines(folder / f"results{number}.jsonl", make_notes(40_000, 500 + number))
    size = sum(file.stat().st_size for file in folder.iterdir())
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(["git", "add", "."], cwd=folder, check=True)
    pairs = [(run("list", watch=False), run("scan", "--staged", cwd=folder, watch=False)) for _ in range(9)]
    for measure in ("wall", "cpu"):
        listing, scanning = (
            statistics.median(getattr(c, measure) for c in side) for side in zip(*pairs, strict=True)
        )
        print(
            f"A commit of 20 files, {size / 1e3:.0f} kB, median {measure} time: {scanning:.2f} s, "
            f"{scanning / listing:.2f} times `datamgr list` at {listing:.2f} s"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--index-mb", type=int, default=3500)
    parser.add_argument("--scan-mb", type=int, default=300)
    parser.add_argument("--formats", nargs="*", choices=list(WRITERS), default=list(WRITERS))
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.scratch.absolute()) as name:
        scratch = Path(name)
        os.environ |= {"DATAMGR_HOME": str(scratch / "home"), "DATAMGR_KEY_FILE": str(scratch / "key")}
        os.environ.pop("DATAMGR_PASSPHRASE", None)
        # An installed program has its bytecode. Without it, starting up would hide everything else.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        warm_up = "import datamgr.operations.scan, datamgr.leaks.index.content, pyarrow.csv, pyarrow.parquet"
        subprocess.run([sys.executable, "-c", warm_up], check=True)
        index(scratch, options.index_mb)
        commit(scratch)
        scan(scratch, options.scan_mb, options.formats)


if __name__ == "__main__":
    main()
