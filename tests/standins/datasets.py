"""Made-up files in the real layouts of the shipped datasets, each as a dict of path to bytes.

The paths are those within the dataset's folder, or within the project or repository. `by_address` puts a URL
recipe's files under their real addresses. No bytes here match a shipped pin, so a fetch takes `--repin`.
"""

import csv
import gzip
import io
import json
import random
import zipfile
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import xlsxwriter

from datamgr.catalog.catalog import shipped_catalog

LICENCE = b"A made-up licence, for tests.\n"
WORKBOOK = "41586_2023_6291_MOESM6_ESM.xlsx"
CMB_MEMBERS = {
    "train": "CMB-Exam/CMB-train/CMB-train-merge.json",
    "val": "CMB-Exam/CMB-val/CMB-val-merge.json",
    "test-questions": "CMB-Exam/CMB-test/CMB-test-choice-question-merge.json",
    "clin": "CMB-Clin/CMB-Clin-qa.json",
}
FIRST_PATIENT = 90000001
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def prose(seed, words=12):
    """Nonsense that is the same for the same seed, and shares no passage with any other."""
    pick = random.Random(str(seed))
    return " ".join("".join(pick.choices(_SYLLABLES, k=pick.randint(2, 4))) for _ in range(words))


def chinese(seed, characters=20):
    pick = random.Random(str(seed))
    return "".join(chr(pick.randrange(0x4E00, 0x6000)) for _ in range(characters))


def csv_bytes(rows, line_end="\n"):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator=line_end)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def csv_gz_bytes(rows):
    return gzip.compress(csv_bytes(rows), mtime=0)


def json_bytes(value, line_end="\n"):
    return json.dumps(value, ensure_ascii=False, indent=4).replace("\n", line_end).encode()


def jsonl_bytes(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def by_address(name, files):
    """The same files, keyed by the addresses that the shipped recipe asks for."""
    wanted = shipped_catalog().recipe(name).official.files
    return {file.url: files[file.stored_as] for file in wanted if file.stored_as in files}


def health_questions(count=30):
    return [f"Is {prose(('health', n), 6)} serious?" for n in range(count)]


def healthsearchqa(questions=None):
    """Two sheets with no header. The second has the first 140 questions."""
    questions = questions or health_questions()
    sheets = {"All HealthSearchQA Questions": questions, "140 MultiMedQA Questions": questions[:140]}
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": datetime(2023, 1, 1, tzinfo=UTC)})
        for title, cells in sheets.items():
            workbook.add_worksheet(title).write_column(0, 0, cells)
    return {WORKBOOK: stream.getvalue()}


def healthsearchqa_mirror(questions=None, blank=12):
    """`blank` rows have an id and no question."""
    questions = questions or health_questions()
    tables = {"all.csv": [*questions, *[""] * blank], "multimedqa140_subset.csv": questions[:140]}
    files = {
        path: csv_bytes([{"id": n, "question": text} for n, text in enumerate(cells, 1)])
        for path, cells in tables.items()
    }
    return {**files, "README.md": b"---\nlicense: unknown\n---\n"}


def cmb_tables(rows=8, clin=None):
    """In `train`, row 2 has no answer and row 3 an answer that is no option."""

    def question(split, n):
        return {
            "exam_type": "医师考试",
            "exam_class": "规培结业",
            "exam_subject": "口腔科",
            "question": chinese(("cmb", split, n)),
            "answer": "ABD" if n % 4 == 0 else "ABCDE"[n % 5],
            "question_type": "多项选择题" if n % 4 == 0 else "单项选择题",
            "option": {letter: chinese(("cmb", split, n, letter), 8) for letter in "ABCDE"},
        }

    def case(n):
        pair = {"question": chinese(("clin-q", n)), "answer": chinese(("clin-a", n), 60)}
        description = chinese(("clin", n), 120)
        return {"id": str(n), "title": chinese(n, 6), "description": description, "QA_pairs": [pair]}

    def without(row, *fields):
        return {field: value for field, value in row.items() if field not in fields}

    numbers = range(1, rows + 1)
    train = [question("train", n) for n in numbers]
    train[1]["answer"], train[2]["answer"] = "", "F"
    test = [{"id": n, **question("test", n)} for n in numbers]
    return {
        "train": train,
        "val": [{**question("val", n), "explanation": chinese(("why", n), 50)} for n in numbers],
        "test-questions": [without(row, "answer") for row in test],
        "test-answers": [without(row, "question", "option") for row in test],
        "clin": clin or [case(n) for n in range(3)],
    }


def cmb(tables=None):
    tables = tables or cmb_tables()
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, path in CMB_MEMBERS.items():
            member = zipfile.ZipInfo(f"CMB/{path}")
            archive.writestr(member, json_bytes(tables[name], "\r\n"), zipfile.ZIP_DEFLATED)
    answers = json_bytes(tables["test-answers"])
    return {"CMB.zip": stream.getvalue(), "CMB-test-choice-answer.json": answers, "LICENSE": LICENCE}


def cmb_mirror(tables=None):
    tables = tables or cmb_tables()
    files = {path: json_bytes(tables[name]) for name, path in CMB_MEMBERS.items()}
    return {**files, "README.md": b"---\nlicense: apache-2.0\n---\n"}


def cmexam_tables(rows=10, val=None):
    """In `train`, row 2 has no answer and row 3 an answer that is no option."""

    def question(split, n):
        options = (f"{letter} {chinese(('cmexam', split, n, letter), 8)}" for letter in "ABCDE")
        return {
            "Question": chinese(("cmexam", split, n)),
            "Options": "\n".join(options),
            "Answer": "ABC" if n % 4 == 0 else "ABCDE"[n % 5],
            "Explanation": "" if n % 5 == 0 else chinese(("cmexam-why", split, n), 60),
        }

    tables = {split: [question(split, n) for n in range(1, rows + 1)] for split in ("train", "val", "test")}
    tables["train"][1]["Answer"], tables["train"][2]["Answer"] = "", "F"
    labels = ("Disease Group", "Area of Competency", "Clinical Department", "Medical Discipline")
    for row in tables["test"]:
        row.update(dict.fromkeys(labels, "其他"), **{"Difficulty level": "3"})
    return {**tables, "val": val or tables["val"]}


def cmexam(tables=None):
    tables = tables or cmexam_tables()
    paths = {"train": "train.csv", "val": "val.csv", "test": "test_with_annotations.csv"}
    return {**{path: csv_bytes(tables[name], "\r\n") for name, path in paths.items()}, "LICENSE": LICENCE}


def cmexam_mirror(tables=None):
    def record(row):
        options = [{"key": line[0], "value": line[2:]} for line in row["Options"].split("\n")]
        fields = {"Question": row["Question"], "Options": options, "Answer": row["Answer"]}
        return {**fields, "Explanation": row["Explanation"] or None}

    tables = tables or cmexam_tables()
    paths = {"train": "train.json", "val": "valid.json", "test": "test.json"}
    files = {path: jsonl_bytes(map(record, tables[name])) for name, path in paths.items()}
    return {**files, "README.md": b"---\nlicense: apache-2.0\n---\n"}


def ehrnoteqa_questions(count=6):
    """Each agrees with `discharge_notes` of as many patients or more."""
    return [
        {
            "category": f"level{1 + n % 2}",
            "num_notes": 1 + n % 3,
            "patient_id": FIRST_PATIENT + n,
            "clinician": "abc"[n % 3],
            "question": f"Why was {prose(('ehr', n))}?",
            **{f"choice_{letter}": prose(("ehr", n, letter), 6) for letter in "ABCDE"},
            "answer": "ABCDE"[n % 5],
        }
        for n in range(count)
    ]


def ehrnoteqa(questions=None, folder="1.0.1/"):
    """The real file's folder is unconfirmed: some report a doubled version, and others none."""
    return {
        f"{folder}EHRNoteQA.jsonl": jsonl_bytes(questions or ehrnoteqa_questions()),
        "LICENSE.txt": LICENCE,
    }


def discharge_notes(patients=10):
    """One to three notes a patient, newest first, with the real notes' untidy white space."""
    return [
        {
            "note_id": f"{FIRST_PATIENT + n}-DS-{seq}",
            "subject_id": FIRST_PATIENT + n,
            "hadm_id": 80000000 + 10 * n + seq,
            "note_type": "DS",
            "note_seq": seq,
            "charttime": f"218{seq}-05-07 00:00:00",
            "storetime": f"218{seq}-05-09 15:26:00",
            "text": f' \nName:  ___   \n \n{prose((n, seq), 40)}, "so".\n\n  {prose((seq, n, 2), 40)}\n ',
        }
        for n in range(patients)
        for seq in range(1 + n % 3, 0, -1)
    ]


def mimic_iv_note(notes=None):
    def details(rows):
        fields = {"field_name": "author", "field_value": "___", "field_ordinal": 1}
        return [{"note_id": row["note_id"], "subject_id": row["subject_id"], **fields} for row in rows]

    notes = notes or discharge_notes()
    reports = [
        {**note, "note_id": f"{note['subject_id']}-RR-{n}", "note_type": "RR", "text": prose(("rr", n), 30)}
        for n, note in enumerate(notes[:5])
    ]
    tables = {"discharge": notes, "radiology": reports}
    tables |= {f"{name}_detail": details(rows) for name, rows in tables.items()}
    return {
        **{f"note/{name}.csv.gz": csv_gz_bytes(rows) for name, rows in tables.items()},
        "LICENSE.txt": LICENCE,
    }


def mimiciii(rows=4):
    """All 26 tables. Only NOTEEVENTS has its real columns."""
    ids = [{"ROW_ID": n, "SUBJECT_ID": 900000 + n, "HADM_ID": 800000 + n} for n in range(1, rows + 1)]
    tables = {table.file: ids for table in shipped_catalog().recipe("mimiciii").tables}
    fields = {"CHARTDATE": "2151-08-04", "CHARTTIME": "", "STORETIME": "", "CATEGORY": "Discharge summary"}
    fields |= {"DESCRIPTION": "Report", "CGID": "", "ISERROR": ""}
    tables["NOTEEVENTS.csv.gz"] = [
        {**row, **fields, "TEXT": f"{prose(('iii', n), 30)}\n\n{prose(('iii', n, 2), 30)}"}
        for n, row in enumerate(ids)
    ]
    files = {path: csv_gz_bytes(table) for path, table in tables.items()}
    return {**files, "LICENSE.txt": LICENCE, "README.md": b"Made-up tables.\n"}


def archehr_case(case_id):
    narrative = f"I wonder why {prose(('story', case_id), 20)} & more."
    first, second = (prose(("excerpt", case_id, n), 15) + "." for n in (1, 2))
    return f"""    <case id="{case_id}">
        <patient_narrative>
            {escape(narrative)}
        </patient_narrative>
        <patient_question>
            <phrase id="0" start_char_index="9">{narrative[9:40].strip()}</phrase>
        </patient_question>
        <clinician_question>Why {prose(("clinician", case_id), 8)}?</clinician_question>
        <note_excerpt>{first}\n{second}</note_excerpt>
        <note_excerpt_sentences>
            <sentence id="1" paragraph_id="0" start_char_index="0">{first}</sentence>
            <sentence id="2" paragraph_id="0" start_char_index="{len(first) + 1}">{second}</sentence>
        </note_excerpt_sentences>
    </case>
"""


def archehr_qa(dev=2, test=3, test_2026=2):
    """`dev` has a key and a mapping, `test` a mapping alone, and `test-2026` neither."""
    ids = {"dev": range(1, 1 + dev), "test": range(21, 21 + test), "test-2026": range(121, 121 + test_2026)}
    files = {"LICENSE.txt": LICENCE}
    for split, numbers in ids.items():
        cases = "".join(map(archehr_case, numbers))
        files[f"{split}/archehr-qa.xml"] = f"<annotations>\n{cases}</annotations>\n".encode()
    answers = [
        {"sentence_id": "1", "relevance": "essential"},
        {"sentence_id": "2", "relevance": "not-relevant"},
    ]
    files["dev/archehr-qa_key.json"] = json_bytes(
        [{"case_id": str(n), "answers": answers} for n in ids["dev"]]
    )
    for split in ("dev", "test"):
        mapping = [
            {"case_id": str(n), "document_id": str(80000000 + n), "document_source": "mimic-iv"}
            for n in ids[split]
        ]
        files[f"{split}/archehr-qa_mapping.json"] = json_bytes(mapping)
    return files
