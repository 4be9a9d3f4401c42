"""Made-up clinical notes: invented words of a natural spread, between sections that every note repeats."""

import csv
import html
import json
from itertools import count

import numpy as np
import pyarrow
import xlsxwriter
from isal import igzip
from pyarrow import parquet

COLUMNS = ("note_id", "subject_id", "charttime", "text")
SYLLABLES = [start + vowel for start in [*"bcdfghlmnprstv", "th", "st", "pr"] for vowel in "aeiou"]
SECTIONS, WORDS = 12, 130  # about 10 kB a note, as a discharge summary is


def make_notes(size, seed):
    """Rows, until their text comes to `size` bytes. Another seed gives other notes on the same templates."""
    shared, random = np.random.default_rng(0), np.random.default_rng(seed)
    words = ["".join(shared.choice(SYLLABLES, 1 + (n > 60) + (n > 900) + (n > 9000))) for n in range(40_000)]
    words = [word + ("\n" if n % 11 == 10 else " ") for n, word in enumerate(words)]  # notes are hard-wrapped
    weights = 1 / np.arange(3, len(words) + 3)
    drawn = np.array(words, object)[shared.choice(len(words), 1 << 20, p=weights / weights.sum())]
    templates = ["".join(shared.choice(drawn, 25)).capitalize() + ":\n" for _ in range(60)]
    for number in count():
        if size <= 0:
            return
        sections = drawn[random.integers(len(drawn), size=(SECTIONS, WORDS))].tolist()
        chosen = random.integers(len(templates), size=SECTIONS)
        text = "".join(f"{templates[n]}{''.join(own)}.\n\n" for n, own in zip(chosen, sections, strict=True))
        size -= len(text)
        patient = seed * 10_000_000 + number // 2
        when = f"21{number % 89:02}-{number % 12 + 1:02}-{number % 28 + 1:02} 00:00:00"
        yield (f"{patient}-DS-{number % 2 + 1}", patient, when, text)


def write_csv_gz(file, notes):
    with igzip.open(file, "wt", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(COLUMNS)
        writer.writerows(notes)


def write_json_lines(file, notes):
    with file.open("w") as out:
        out.writelines(json.dumps(dict(zip(COLUMNS, note, strict=True))) + "\n" for note in notes)


def write_html(file, notes):
    with file.open("w") as out:
        for note in notes:
            out.write("<tr>" + "".join(f"<td>{html.escape(str(cell))}</td>" for cell in note) + "</tr>\n")


def write_notebook(file, notes):
    outputs = ([{"output_type": "stream", "text": note[-1].splitlines(True)}] for note in notes)
    cells = [{"cell_type": "code", "source": ["show(next(notes))"], "outputs": shown} for shown in outputs]
    file.write_text(json.dumps({"cells": cells, "nbformat": 4}, indent=1))


def write_parquet(file, notes):
    columns = dict(zip(COLUMNS, zip(*notes, strict=True), strict=True))
    parquet.write_table(pyarrow.table(columns), file, row_group_size=1000)


def write_xlsx(file, notes):
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for number, note in enumerate(notes):
            sheet.write_row(number, 0, note)


WRITERS = {
    "jsonl": write_json_lines,
    "csv.gz": write_csv_gz,
    "html": write_html,
    "ipynb": write_notebook,
    "parquet": write_parquet,
    "xlsx": write_xlsx,
}
