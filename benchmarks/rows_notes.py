"""Work on a gzipped table of notes, as large as MIMIC-IV-Note's discharge summaries."""

import json
import shutil
from pathlib import Path

from bench import Bench, remove
from made_up import NOTES, QUESTIONS, notes_and_questions, sha256_of
from race import SLOW_RUNS, Entrant, Target, faster, race, under

PARENT = "note/discharge.csv.gz"
_COMPARED = ("patient_id", "question", "note_1", "note_2", "note_3")


def record(bench: Bench) -> list[Target]:
    data, notes = _data(bench), bench.scaled(NOTES)
    file, home = data / "parent" / PARENT, bench.home_for("notes", data / "parent")
    sha256 = sha256_of(file)

    def recorded(_: str) -> bool:
        shown = bench.shown(home, "notes")
        return (shown["files"][0]["sha256"], shown["tables"][0]["rows"]) == (sha256, notes)

    entrants = [
        Entrant(
            "datamgr fetch",
            bench.datamgr("fetch", "notes"),
            recorded,
            home,
            prepare=lambda: bench.home_for("notes", data / "parent"),
            reads=data,
        ),
        Entrant(
            "csv with gzip", bench.peer("count_with_csv.py", file), lambda out: int(out) == notes, reads=data
        ),
    ]
    title = f"Record {notes:,} notes, {file.stat().st_size / 1e9:.2f} GB gzipped"
    ours, plain = race(bench, title, entrants, SLOW_RUNS)
    return [faster(ours, plain, 3), under(ours, 300)]


def ehrnoteqa(bench: Bench) -> list[Target]:
    data, questions = _data(bench), bench.scaled(QUESTIONS)
    before, home = bench.fresh("home-with-parent"), bench.fresh("home-ehrnoteqa")
    for name in ("mimic-iv-note", "ehrnoteqa"):
        bench.run(bench.datamgr("accept", name, "--by", "Benchmark", "--purpose", "Timing"), home=before)
    made_up = ["--repin", "Made-up data"]
    adopt_parent = bench.datamgr("adopt", "mimic-iv-note", data / "parent", "--include", PARENT, *made_up)
    bench.run(adopt_parent, home=before)
    theirs = bench.fresh("pandas") / "processed.jsonl"

    def restore_home() -> None:
        remove(home)
        shutil.copytree(before, home)

    def built() -> list[list[object]]:
        return _rows(Path(bench.run(bench.datamgr("path", "ehrnoteqa", "processed"), home=home).strip()))

    entrants = [
        Entrant(
            "datamgr adopt",
            bench.datamgr("adopt", "ehrnoteqa", data / "questions", *made_up),
            lambda _: sum(bool(row[2]) for row in built()) == questions,
            home,
            prepare=restore_home,
            reads=data,
        ),
        Entrant(
            "pandas",
            bench.peer(
                "build_with_pandas.py",
                data / "questions" / "EHRNoteQA.jsonl",
                data / "parent" / PARENT,
                theirs,
            ),
            lambda _: _rows(theirs) == built(),
            reads=data,
        ),
    ]
    ours, pandas = race(bench, f"Build EHRNoteQA from {bench.scaled(NOTES):,} notes", entrants, SLOW_RUNS)
    share = ours.peak / pandas.peak
    memory = Target(f"{share:.3f} of the memory of pandas (at most 0.1)", share <= 0.1)
    return [faster(ours, pandas, 3), memory, under(ours, 500)]


def _data(bench: Bench) -> Path:
    sizes = bench.scaled(NOTES), bench.scaled(QUESTIONS)
    return bench.data("notes", lambda folder: notes_and_questions(folder, *sizes))


def _rows(file: Path) -> list[list[object]]:
    with file.open(encoding="utf-8") as lines:
        return [[row[field] for field in _COMPARED] for row in map(json.loads, lines)]
