"""Files in every format that `scan` reads, each written around one passage as its usual program would."""

import csv
import gzip
import html
import io
import json
import tarfile
import textwrap
import zipfile

import pyarrow
import xlsxwriter
from pyarrow import parquet

BEFORE = "Results of the third run, with the settings given in the table below."
AFTER = "The scores were rounded to two places before they were compared."


def wrapped(passage):
    return textwrap.wrap(passage, 52 if passage.count(" ") > 10 else 15, break_on_hyphens=False)


def records(passage):
    return [{"n": n, "input": text, "score": 0.5} for n, text in enumerate([BEFORE, passage, AFTER])]


def as_text(passage):
    return "\r\n".join([BEFORE, *wrapped(passage.upper()), AFTER]).encode()


def as_python(passage):
    lines = "".join(f"    f{line + ' '!a}\n" for line in wrapped(passage))
    return f"# {BEFORE}\nEXAMPLE = (\n{lines})\n".encode()


def as_json(passage):
    return json.dumps(records("\n".join(wrapped(passage))), indent=2).encode()


def as_json_lines(passage):
    # A model's answer is often JSON within JSON.
    return "".join(json.dumps({"response": json.dumps(row)}) + "\n" for row in records(passage)).encode()


def as_csv(passage):
    out = io.StringIO()
    csv.writer(out).writerows(row.values() for row in records(passage.lower()))
    return out.getvalue().encode("utf-8-sig")


def notebook(source, outputs):
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": [BEFORE]},
        {"cell_type": "code", "metadata": {}, "source": source, "outputs": outputs},
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}).encode()


def as_notebook_source(passage):
    return notebook([f"# {line}\n" for line in wrapped(passage)], [])


def as_notebook_output(passage):
    shown = {"text/plain": [repr("\n".join(wrapped(passage)))]}
    return notebook(["rows[0]"], [{"output_type": "execute_result", "data": shown}])


def as_html(passage):
    lines = (html.escape(line) for line in wrapped(passage))
    body = "<br>\n".join(f'<span class="line">{line}</span>' for line in lines)
    page = f"<!DOCTYPE html>\n<html><body><h1>{BEFORE}</h1><p>{body}</p></body></html>"
    return page.encode("ascii", "xmlcharrefreplace")


def as_xml(passage):
    rows = (f'<row n="{row["n"]}"><text>{html.escape(row["input"])}</text></row>' for row in records(passage))
    return f'<?xml version="1.0"?>\n<rows>{"".join(rows)}</rows>'.encode()


def as_xlsx(passage):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for row in records(passage):
            sheet.write_number(row["n"], 0, row["n"])
            sheet.write_string(row["n"], 1, row["input"])
    return out.getvalue()


def as_parquet(passage):
    out = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(records(passage)), out, compression="zstd")
    return out.getvalue()


def as_gzip(passage):
    return gzip.compress(as_json_lines(passage))


def as_zip(passage):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("run/notes.txt", BEFORE)
        archive.writestr("run/results.csv", as_csv(passage))
    return out.getvalue()


def as_tar(passage):
    out, data = io.BytesIO(), as_json(passage)
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        member = tarfile.TarInfo("run/results.json")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


CARRIERS = {
    "notes.txt": as_text,
    "fixture.py": as_python,
    "results.json": as_json,
    "results.jsonl": as_json_lines,
    "results.csv": as_csv,
    "source.ipynb": as_notebook_source,
    "output.ipynb": as_notebook_output,
    "page.html": as_html,
    "rows.xml": as_xml,
    "book.xlsx": as_xlsx,
    "table.parquet": as_parquet,
    "results.jsonl.gz": as_gzip,
    "run.zip": as_zip,
    "run.tar.gz": as_tar,
}
