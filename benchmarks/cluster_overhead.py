"""What `--scheduler` costs: the same commands with two jobs, and on two Dask workers over TLS.

python benchmarks/cluster_overhead.py SCRATCH_FOLDER --megabytes 256

It needs root, since the scheduler and each worker have a network namespace of their own.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from namespaces import Network
from scan_notes import make_notes, write_json_lines

FILE_MB = 8
ADDRESS = f"tls://{Network.HEAD}:8786"


def start_cluster(network, scratch):
    dask = [sys.executable, "-m", "dask"]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--protocol", "tls", "--port", "8786", "--host", Network.HEAD]]
    commands += [["worker", ADDRESS, "--nthreads", "1", "--no-nanny", "--host", h] for h in network.hosts[1:]]
    log = network.enter_context((scratch / "dask.log").open("w"))
    for node, command in enumerate(commands):
        process = subprocess.Popen([*network.on(node), *dask, *command, *quiet], stdout=log, stderr=log)
        network.callback(process.wait)
        network.callback(process.kill)


def run(network, *arguments, status=0):
    start = time.perf_counter()
    command = [*network.on(0), sys.executable, "-m", "datamgr", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != status:
        raise SystemExit(f"{arguments} did not exit {status}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start, json.loads(done.stdout)["findings" if status else "ok"]


def compare(network, label, arguments, status, runs):
    sides = (["--jobs", "2"], ["--scheduler", ADDRESS])
    rounds = [[run(network, *arguments, *side, status=status) for side in sides] for _ in range(runs + 1)]
    if any(here[1] != there[1] for here, there in rounds):
        raise SystemExit(f"{label}: the results differ")
    here, there = (statistics.median(one[side][0] for one in rounds[1:]) for side in (0, 1))
    print(f"{label:24}{here:>7.2f} s here {there:>7.2f} s on workers {there - here:>+7.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--runs", type=int, default=3, help="after one that is not counted")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=options.scratch.absolute()) as name,
        Network(Path(name), 2) as network,
    ):
        scratch = Path(name)
        os.environ |= {"DATAMGR_HOME": str(scratch / "home"), "DATAMGR_KEY_FILE": str(scratch / "key")}
        os.environ |= network.tls | {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
        for setting in ("DATAMGR_PASSPHRASE", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(setting, None)
        start_cluster(network, scratch)
        for folder in ("notes", "corpus"):
            (scratch / folder).mkdir()
        write_json_lines(scratch / "notes" / "notes.jsonl", make_notes(20e6, seed=1))
        write_json_lines(scratch / "corpus" / "leak.jsonl", make_notes(20e3, seed=1))
        write_json_lines(shard := scratch / "shard.jsonl", make_notes(FILE_MB * 1e6, seed=2))
        for number in range(options.megabytes // FILE_MB):
            (scratch / "corpus" / f"{number}.jsonl").write_bytes(shard.read_bytes())
        for dataset, terms in (("notes", "confidential"), ("corpus", "MIT")):
            for command in (["add", dataset, scratch / dataset, "--terms", terms], ["fetch", dataset]):
                subprocess.run([sys.executable, "-m", "datamgr", *command], check=True, capture_output=True)
        size = f"{options.megabytes} MB"
        compare(network, "scan, one small file", ["scan", scratch / "corpus" / "leak.jsonl"], 1, options.runs)
        compare(network, f"scan, {size}", ["scan", scratch / "corpus"], 1, options.runs)
        compare(network, f"verify, {size}", ["verify", "corpus"], 0, options.runs)


if __name__ == "__main__":
    main()
