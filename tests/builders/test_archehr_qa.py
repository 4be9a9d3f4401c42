import json

import pytest

from datamgr.catalog.tables import Layout
from datamgr.formats import UnsafeError
from standins import datasets

CASE = """<case id="{id}">
    <clinical_specialty>Cardiology</clinical_specialty>
    <patient_narrative>
        Why &amp; when?
    </patient_narrative>
    <patient_question><phrase id="0" start_char_index="0">Why</phrase></patient_question>
    <clinician_question>Why was it done?</clinician_question>
    <note_excerpt>One.\nTwo.</note_excerpt>
    <note_excerpt_sentences>
        <sentence id="1" paragraph_id="0" start_char_index="0">One.</sentence>
        <sentence id="2" paragraph_id="1" start_char_index="5">Two.</sentence>
    </note_excerpt_sentences>
</case>"""


def xml(*cases, prolog=""):
    text = f"{prolog}<annotations>{''.join(cases)}</annotations>"
    return "archehr-qa.xml", text.encode(), Layout(row_element="case")


def key(case_id, sentence_id="2"):
    return {"case_id": case_id, "answers": [{"sentence_id": sentence_id, "relevance": "essential"}]}


def test_a_case_is_joined_with_its_key_and_mapping(build):
    answered = {**key("1"), "clinician_answer_without_citations": "Because."}
    mapping = {"case_id": "1", "document_id": "10_20", "document_source": "mimic-iii"}
    built = build("archehr-qa", cases=xml(CASE.format(id=1)), key=[answered], mapping=[mapping])
    assert built.odd == {}
    assert built.rows == [
        {
            "clinical_specialty": "Cardiology",
            "patient_narrative": "Why & when?",
            "patient_question": [{"id": "0", "start_char_index": 0, "text": "Why"}],
            "clinician_question": "Why was it done?",
            "note_excerpt": "One.\nTwo.",
            "note_excerpt_sentences": [
                {"id": "1", "paragraph_id": "0", "start_char_index": 0, "text": "One."},
                {"id": "2", "paragraph_id": "1", "start_char_index": 5, "text": "Two."},
            ],
            **answered,
            **mapping,
        }
    ]


def test_a_split_with_no_key_has_the_same_fields_and_nothing_odd(build):
    files = datasets.archehr_qa()
    dev_key = json.loads(files["dev/archehr-qa_key.json"])
    dev = build("archehr-qa", cases=("a.xml", files["dev/archehr-qa.xml"]), key=dev_key)
    test = build("archehr-qa", cases=("a.xml", files["test-2026/archehr-qa.xml"]))
    assert list(test.rows[0]) == list(dev.rows[0])
    assert [(row["case_id"], row["answers"]) for row in test.rows] == [("121", None), ("122", None)]
    assert dev.odd == test.odd == {}


def test_cases_and_keys_that_do_not_pair_up_are_counted_and_kept(build):
    bare = '<case id="3"><patient_question>Plain text?</patient_question></case>'
    cases = xml(CASE.format(id=1), CASE.format(id=2), bare, CASE.format(id=2))
    built = build("archehr-qa", cases=cases, key=[key("1", sentence_id="9"), key("8")])
    assert [row["case_id"] for row in built.rows] == ["1", "2", "3", "2", "8"]
    assert built.rows[2]["patient_question"] == [{"text": "Plain text?"}]
    assert built.odd == {
        "answer names no sentence": [1, 5],
        "no match in key": [2, 3, 4],
        "no question": [3, 5],
        "no note excerpt": [3, 5],
        "repeated id": [4],
        "only in key": [5],
    }


def test_entities_are_refused(build):
    with pytest.raises(UnsafeError):
        build("archehr-qa", cases=xml('<case id="1">&x;</case>', prolog='<!DOCTYPE a [<!ENTITY x "y">]>'))
