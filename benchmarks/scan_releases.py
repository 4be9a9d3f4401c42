"""Time `index` and `scan` against another release's, taking turns, on the same made-up files.

python benchmarks/scan_releases.py SCRATCH_FOLDER OTHER_DATAMGR   # needs pandas

Each dataset is added with no recipe. Figures are the least of several runs of a whole command, in seconds.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
from scan_notes import make_notes, write_json_lines
from scan_tables import events, logs, measurements, patients


def seconds(program, home, *arguments):
    """By the clock, and of processor time."""
    settings = os.environ | {"DATAMGR_HOME": str(home), "DATAMGR_KEY_FILE": f"{home}.key"}
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([program, *arguments], env=settings, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def make_files(scratch, rows, megabytes):
    """Gives the folders to hold, and the files to scan."""
    chance, held = random.Random(1), []
    for layout in (patients, events, measurements):
        held.append(folder := scratch / layout.__name__)
        folder.mkdir()
        pandas.DataFrame(layout(chance, rows)).convert_dtypes().to_csv(folder / "table.csv", index=False)
    held.append(folder := scratch / "notes")
    folder.mkdir()
    write_json_lines(folder / "notes.jsonl", make_notes(megabytes * 1e6, seed=1))
    write_json_lines(prose := scratch / "prose.jsonl", make_notes(megabytes * 1e6, seed=2))
    numbers = scratch / "numbers.log"
    numbers.write_bytes(b"\n".join(log.data for log in logs(chance, 6000 * megabytes)))
    return held, [prose, numbers]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--mb", type=int, default=60)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    programs = {"this": Path(sys.executable).with_name("datamgr"), "other": options.other}
    print(f"{'held':14}{'command':20}{'MB':>6}   by the clock, then of processor time: this, other, ratio")
    with tempfile.TemporaryDirectory(dir=options.scratch.absolute()) as scratch:
        held, scanned = make_files(Path(scratch), options.rows, options.mb)
        for folder in held:
            sides = [(program, f"{folder}-{side}") for side, program in programs.items()]
            for side in sides:
                seconds(*side, "add", "held", folder, "--terms", "confidential")
                seconds(*side, "fetch", "held")
            work = [(next(folder.iterdir()), ["index", "held", "--force"])]
            for file, command in work + [(file, ["scan", file]) for file in scanned]:
                turns = [[seconds(*side, *command) for side in sides] for _ in range(options.runs)]
                label = f"{folder.name:14}{command[0] + ' ' + file.name:20}{file.stat().st_size / 1e6:>6.0f}"
                least = np.min(turns, axis=0).T
                print(label, *(f"{a:>9.2f}{b:>6.2f}{a / b:>6.2f}" for a, b in least), flush=True)


if __name__ == "__main__":
    main()
