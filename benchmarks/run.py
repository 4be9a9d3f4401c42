"""Times the `datamgr` command beside the tools that one would use instead. Exits 1 if a target is missed.

    python benchmarks/run.py [ROW...] [--scale 0.1] [--runs 3] [--work DIR]

Needs Linux, nginx, wget, aria2c, 25 GB of disk and 8 GB of memory. Results: docs/measurements/performance.md
"""

import argparse
import os
import platform
import re
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import rows_documents
import rows_fetch
import rows_growth
import rows_notes
import rows_table
import rows_verify
from bench import Bench

ROWS = {
    "verify-large": rows_verify.large_files,
    "verify-small": rows_verify.small_files,
    "fetch-large": rows_fetch.large_file,
    "fetch-small": rows_fetch.small_files,
    "throttled": rows_fetch.throttled,
    "record": rows_notes.record,
    "documents": rows_documents.record,
    "in-place": rows_documents.in_place,
    "ehrnoteqa": rows_notes.ehrnoteqa,
    "table-notes": rows_table.notes,
    "table-numbers": rows_table.numbers,
    "table-mixed": rows_table.mixed,
    "table-gzipped": rows_table.gzipped,
    "table-wide": rows_table.wide,
    "table-stream": rows_table.stream,
    "help": rows_growth.help_page,
    "small-home": rows_growth.small_home,
    "many-files": rows_growth.many_files,
    "long-log": rows_growth.long_log,
}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    name = model[1] if model else platform.machine()
    return f"{cores} cores of {name}, {memory:.0f} GiB, Python {platform.python_version()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"all by default: {', '.join(ROWS)}")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full sizes")
    parser.add_argument("--runs", type=int, help="of each command: by default 9, or 3 where one is slow")
    parser.add_argument("--work", type=Path, help="keep the environments and data here, for another run")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if options.scale <= 0 or (options.runs is not None and options.runs < 1):
        parser.error("--scale and --runs must be above 0")

    with nullcontext(options.work) if options.work else tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work).resolve(), options.scale, options.runs)
        bench.install()
        print(f"{machine()}\n{bench.versions()}")
        if options.scale != 1:
            print(f"At {options.scale:g} of the full sizes. The targets are for the full sizes.")
        missed = []
        for name in options.rows or ROWS:
            print(f"\n{name} (load average {os.getloadavg()[0]:.1f})", flush=True)
            for target in ROWS[name](bench):
                print(f"  {'holds ' if target.holds else 'MISSED'}  {target.text}", flush=True)
                missed += [] if target.holds else [name]
    print(f"\nMissed in: {', '.join(dict.fromkeys(missed))}" if missed else "\nEvery target holds.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
