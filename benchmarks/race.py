"""Timing whole processes in turn, and judging the result."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import HERE, Bench, Command

QUICK_RUNS, SLOW_RUNS = 9, 3


class Entrant(NamedTuple):
    label: str
    command: Command
    did_the_job: Callable[[str], bool]  # given its output
    home: Path | None = None
    cwd: Path | None = None
    prepare: Callable[[], object] = lambda: None
    reads: Path | None = None  # a folder, which is brought into the page cache first


class Timing(NamedTuple):
    label: str
    seconds: float
    peak: float


class Target(NamedTuple):
    text: str
    holds: bool


def race(bench: Bench, title: str, entrants: list[Entrant], runs: int = QUICK_RUNS) -> list[Timing]:
    """Each round runs every entrant, so that a busy spell falls on all alike."""
    rounds = [[_once(bench, entrant) for entrant in entrants] for _ in range(bench.runs or runs)]
    print(f"  {title}; median of {len(rounds)}")
    timings = []
    for entrant, samples in zip(entrants, zip(*rounds, strict=True), strict=True):
        seconds, processor, peaks = zip(*samples, strict=True)
        timings.append(Timing(entrant.label, median(seconds), max(peaks)))
        print(
            f"    {entrant.label:34}{median(seconds):7.3f} s  ({min(seconds):.3f} to {max(seconds):.3f})"
            f"  processor {median(processor):.2f} s  peak {max(peaks) / 1e6:,.0f} MB",
            flush=True,
        )
    return timings


def _once(bench: Bench, entrant: Entrant) -> list[float]:
    entrant.prepare()
    os.sync()  # or this run would pay for the writes of the last
    if entrant.reads:
        reader = ["find", entrant.reads, "-type", "f", "-exec", "cat", "{}", "+"]
        subprocess.run(reader, stdout=subprocess.DEVNULL, check=True)
    report = bench.work / "timing"
    timed = [sys.executable, "-IS", HERE / "timed.py", report, *entrant.command]
    output = bench.run(timed, home=entrant.home, cwd=entrant.cwd)
    if not entrant.did_the_job(output):
        sys.exit(f"{entrant.label} did not do the job. It printed:\n{output[-2000:]}")
    return [float(figure) for figure in report.read_text().split()]


def faster(ours: Timing, theirs: Timing, least: float = 1) -> Target:
    ratio = theirs.seconds / ours.seconds
    return Target(f"{ratio:.2f} times as fast as {theirs.label} (at least {least:g})", ratio >= least)


def within(ours: Timing, theirs: Timing, most: float) -> Target:
    ratio = ours.seconds / theirs.seconds
    return Target(f"{ratio:.2f} times the time of {theirs.label} (at most {most:g})", ratio <= most)


def under(ours: Timing, megabytes: int) -> Target:
    text = f"{ours.peak / 1e6:,.0f} MB for {ours.label} (under {megabytes:,})"
    return Target(text, ours.peak < megabytes * 1e6)
