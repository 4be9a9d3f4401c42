"""Reads the notes whole, and then works only on those that are asked for."""

import re
import sys

import pandas as pd


def written_out(note):
    text = re.sub(r"\s{2,}", lambda run: "\n" if "\n" in (run[0][0], run[0][-1]) else " ", note.text).strip()
    heading = f"Patient ID : {note.subject_id}\nAdmission ID : {note.hadm_id}"
    return f"{heading}\nChartdate : {note.charttime[:10]}\n{text}"


questions = pd.read_json(sys.argv[1], lines=True)
notes = pd.read_csv(sys.argv[2])
notes = notes[notes.subject_id.isin(questions.patient_id)].sort_values("charttime")
notes = notes.assign(note=list(map(written_out, notes.itertuples())))
places = notes.groupby("subject_id").cumcount()
for place in range(3):
    by_patient = notes[places == place].set_index("subject_id").note
    questions[f"note_{place + 1}"] = questions.patient_id.map(by_patient).fillna("")
questions.to_json(sys.argv[3], orient="records", lines=True)
