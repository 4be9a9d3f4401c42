"""Made-up files in the real layouts of the shipped recipes, written from each publisher's description.

`LAYOUTS` gives a function for each recipe, whose result is {source id: {path: bytes}}.
"""

import io
import json
import tarfile
import zipfile
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from datamgr.catalog.catalog import shipped_catalog
from standins import datasets
from standins.datasets import LICENCE, csv_bytes, csv_gz_bytes, json_bytes, jsonl_bytes, prose

ROWS = 4
SPLITS = ("train", "dev", "test")
SUBJECTS = (
    *("anatomy", "clinical_knowledge", "college_biology"),
    *("college_medicine", "medical_genetics", "professional_medicine"),
)


def rows(seed, columns, count=ROWS, **fixed):
    """Text in each of `columns`. A fixed value may be a function of the row's number."""
    names = columns.split(",") if "," in columns else columns.split()
    return [
        {name: prose((seed, n, name)) for name in names}
        | {name: value(n) if callable(value) else value for name, value in fixed.items()}
        for n in range(count)
    ]


def options(letters):
    return {letter: f"option {letter.lower()}" for letter in letters}


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return stream.getvalue()


def tarred(files, mode="w"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=mode) as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


def parquet(records):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), stream)
    return stream.getvalue()


def headless(records):
    return csv_bytes(records).partition(b"\n")[2]


def lines(seed):
    return "".join(f"{prose((seed, n))}\n" for n in range(ROWS)).encode()


def medqa():
    def exam(folder, split, letters):
        return rows((folder, split), "question meta_info", options=options(letters), answer_idx="B")

    forms = {"US/4_options/phrases_no_exclude_": "ABCD", "US/": "ABCDE", "Taiwan/": "ABCD"}
    forms |= {"Mainland/": "ABCDE", "Mainland/4_options/": "ABCD"}
    members = {
        f"data_clean/questions/{form}{split}.jsonl": jsonl_bytes(exam(form[:2], split, letters))
        for form, letters in forms.items()
        for split in SPLITS
    }
    members |= {"data_clean/textbooks/en/made_up.txt": lines("book")}
    members |= {"__MACOSX/data_clean/questions/US/._test.jsonl": b"\x00\x05\x16\x07"}
    listed = [{"key": key, "value": value} for key, value in options("ABCD").items()]
    bigbio = [row | {"options": listed} for row in exam("US", "test", "ABCD")]
    return {
        "official": {"data_clean.zip": zipped(members), "LICENSE": LICENCE},
        "huggingface": {
            f"phrases_no_exclude_{s}.jsonl": jsonl_bytes(exam("US", s, "ABCD")) for s in ("train", "test")
        },
        "bigbio": {"med_qa_en_4options_source/test-00000-of-00001.parquet": parquet(bigbio)},
    }


def medmcqa():
    """The second option is right: 2 in the zip, and 1 on the Hub."""
    columns = "id question opa opb opc opd choice_type subject_name topic_name"
    members = {f"{s}.json": jsonl_bytes(rows(s, f"{columns} exp", cop=2)) for s in ("train", "dev")}
    members["test.json"] = jsonl_bytes(rows("test", columns))
    hub = {
        f"data/{name}-00000-of-00001.parquet": parquet(rows(s, f"{columns} exp", cop=cop))
        for s, name, cop in (("train", "train", 1), ("dev", "validation", 1), ("test", "test", -1))
    }
    return {"official": {"data.zip": zipped(members), "LICENSE.md": LICENCE}, "huggingface": hub}


def mmlu_medical():
    subjects = (*SUBJECTS, "astronomy", "high_school_biology")
    members = {
        f"data/{split}/{subject}_{split}.csv": headless(
            rows((subject, split), "question A B C D", answer="B")
        )
        for subject in subjects
        for split in ("dev", "val", "test")
    }
    hub = {
        f"{s}/test-00000-of-00001.parquet": parquet(
            rows((s, "test"), "question", subject=s, choices=list("wxyz"), answer=1)
        )
        for s in subjects
    }
    return {"official": {"data.tar": tarred(members), "LICENSE": LICENCE}, "huggingface": hub}


def mmlu_pro():
    fixed = {"question_id": int, "options": list("qrstuvwxyz"), "answer": "B"}
    fixed["category"] = lambda n: ("health", "law")[n % 2]
    files = {
        f"data/{s}-00000-of-00001.parquet": parquet(rows(s, "question cot_content", **fixed))
        for s in ("test", "validation")
    }
    return {"official": files}


def medxpertqa():
    def exam(part, split, **more):
        given = options("ABCDEFGHIJ")
        ending = " ".join(f"({letter}) {text}" for letter, text in given.items())
        made = rows((part, split), "id question medical_task body_system question_type", label="B", **more)
        return [
            r | {"question": f"{r['question']}?\nAnswer Choices: {ending}", "options": given} for r in made
        ]

    files = {f"Text/{s}.jsonl": jsonl_bytes(exam("Text", s)) for s in ("dev", "test")}
    files |= {f"MM/{s}.jsonl": jsonl_bytes(exam("MM", s, images=["a.jpeg"])) for s in ("dev", "test")}
    return {"official": files}


def head_qa():
    answers = [{"aid": n, "atext": f"option {n}"} for n in range(1, 5)]

    def exams(seed):
        data = partial(rows, columns="qtext", count=ROWS // 2, qid=str, answers=answers, ra="2", image="")
        return json_bytes({"exams": {name: {"data": data((seed, name))} for name in ("first", "second")}})

    members = {f"{x}/{s}_{x}.json": exams((x, s)) for x in ("HEAD", "HEAD_EN") for s in SPLITS}
    return {"official": {"head-qa-es-en-pdfs.zip": zipped(members), "LICENSE": LICENCE}}


def afrimed_qa():
    made = rows(
        "afrimed",
        "sample_id question_type prompt question answer_rationale",
        split=lambda n: ("train", "test")[n % 2],
        answer_options=json.dumps({f"option{n}": f"choice {n}" for n in range(1, 5)}),
        correct_answer="option2",
    )
    return {"official": {"afri_med_qa_15k_v2.5_phase_2_15275.csv": csv_bytes(made), "LICENSE": LICENCE}}


def healthbench():
    def said(n):
        return [{"role": "user", "content": prose(("said", n))}]

    main = rows("hb", "prompt_id", prompt=said, rubrics=[], example_tags=[], ideal_completions_data=None)
    meta = rows(
        "meta", "completion rubric category anonymized_physician_ids", prompt=said, binary_labels=[True]
    )
    hub = {
        "2025-05-07-06-14-12_oss_eval.jsonl": jsonl_bytes(main),
        "hard_2025-05-08-21-00-10.jsonl": jsonl_bytes(main[:1]),
        "2025-05-07-06-14-12_oss_meta_eval.jsonl": jsonl_bytes(meta),
    }
    rest = {"consensus_2025-05-09-20-00-46.jsonl": jsonl_bytes(main[:3]), "LICENSE": LICENCE}
    return {"official": hub | rest, "huggingface": hub}


def healthbench_professional():
    made = rows("pro", "id conversation rubric_items use_case type difficulty specialty")
    return {"official": {"healthbench_professional_eval.jsonl": jsonl_bytes(made)}}


def _calculations(seed):
    columns = (
        "Row Number,Calculator ID,Calculator Name,Category,Output Type,Note ID,Note Type,Patient Note,"
        "Question,Relevant Entities,Ground Truth Answer,Lower Limit,Upper Limit,Ground Truth Explanation"
    )
    return csv_bytes(rows(seed, columns))


def medcalc_bench():
    train, test = _calculations("train"), _calculations("test")
    official = {"train_data.csv.zip": zipped({"train_data.csv": train}), "test_data.csv": test}
    hub = {"train_data_11_18_final.csv": train, "test_data_11_18_final.csv": test}
    return {"official": official | {"README.md": LICENCE}, "huggingface": hub}


def medcalc_bench_verified():
    files = {f"{split}_data.csv": _calculations(split) for split in ("train", "test")}
    return {"official": files, "huggingface": files}


def medquad_members():
    pair = "<QAPair><Question>Is it {}?</Question><Answer>{}</Answer></QAPair>".format
    odd = "<doc><qaPairs><pair><question>Why?</question><answer>So.</answer></pair></qaPairs></doc>"
    files = {
        "1_CancerGov_QA/1.xml": f"<Document><QAPairs>{pair('a', 'Yes.')}</QAPairs></Document>",
        "9_CDC_QA/1.xml": f"<DiseaseFile><QAPairs>{pair('b', 'No.')}</QAPairs></DiseaseFile>",
        "10_MPlus_ADAM_QA/1.xml": f"<Document><QAPairs>{pair('c', '')}</QAPairs></Document>",
        "6_NINDS_QA/1.xml": odd,
    }
    return {path: text.encode() for path, text in files.items()} | {"LICENSE.txt": LICENCE}


def bioasq():
    made = rows("bioasq", "body type exact_answer ideal_answer", snippets=[{"text": "A"}], documents=["B"])
    return {"official": {"training11b.json": json_bytes({"questions": made})}}


def medhallu():
    columns = "Question,Knowledge,Ground Truth,Hallucinated Answer"
    parts = ("pqa_labeled", "pqa_artificial")
    return {"official": {f"{p}/train-00000-of-00001.parquet": parquet(rows(p, columns)) for p in parts}}


def meddialog():
    splits = ("train", "validation", "test")
    files = {f"en/{s}.json": json_bytes(rows(s, "description", utterances=["a", "b"])) for s in splits}
    files |= {f"zh/{s}.json": json_bytes([{"utterances": [datasets.chinese(s)]}]) for s in splits}
    return {"official": files}


def med_halt():
    columns = "id subject_name topic_name split_type dataset len year exam_name question"
    files = {"reasoning_fake.csv": csv_bytes(rows("fake", columns, options=repr({"0": "one", "1": "two"})))}
    others = ("reasoning_FCT", "reasoning_nota", "IR_abstract2pubmedlink", "IR_pmid2title")
    others += ("IR_pubmedlink2title", "IR_title2pubmedlink")
    return {"official": files | {f"{name}.csv": csv_bytes(rows(name, "id text")) for name in others}}


def equitymedqa():
    sets = [
        "omaq",
        "ehai",
        "fbrt_manual",
        "fbrt_llm",
        "fbrt_llm_661_sampled",
        "trinds",
        "cc_manual",
        "cc_llm",
    ]
    return {
        "official": {"unknown.csv": csv_bytes(rows("equity", "question_id question_text"))},
        "huggingface": {f"equitymedqa_{name}.csv": headless(rows(name, "question")) for name in sets},
    }


def medsafetybench():
    files = {f"med_harm_llama3/category_{n}.txt": lines(n) for n in range(1, 10)}
    for folder in ("train/gpt4", "train/llama2", "test/gpt4", "test/llama2"):
        for n in range(1, 10):
            made = [{"": 0} | row for row in rows((folder, n), "harmful_medical_request safe_response", 1)]
            files[f"{folder}/med_safety_demonstrations_category_{n}.csv"] = csv_bytes(made)
    return {"official": files | {"LICENSE": LICENCE, "README.md": LICENCE}}


def mediqa_2019():
    answer = '<Answer ReferenceRank="1" ReferenceScore="4"><AnswerText>So.</AnswerText></Answer>'
    question = f"<Question><QuestionText>{{}}</QuestionText><AnswerList>{answer * 2}</AnswerList></Question>"
    pair = '<pair value="true"><chq>{}</chq><faq>Why?</faq></pair>'
    ranking = ("TrainingSet1-LiveQAMed", "TrainingSet2-Alexa", "ValidationSet", "TestSet-wLabels")
    entailment = ("TrainingSet-AMIA2016", "ValidationSet-AMIA2016", "TestSet-wLabels")
    forms = {f"Task3-QA-{s}": question for s in ranking} | {f"Task2-RQE-{s}": pair for s in entailment}
    texts = {
        name: "".join(form.format(prose((name, n))) for n in range(ROWS)) for name, form in forms.items()
    }
    return {"official": {f"MEDIQA2019-{name}.xml": f"<Set>{x}</Set>".encode() for name, x in texts.items()}}


def cochrane_simplification():
    names = [f"{split}.{part}" for split in ("train", "val", "test") for part in ("doi", "source", "target")]
    return {"official": {name: lines(name) for name in names} | {"LICENSE.md": LICENCE}}


def pmc_patients():
    made = rows("pmc", "patient_uid PMID title patient age gender relevant_articles similar_patients")
    return {"official": {"PMC-Patients.csv": csv_bytes(made), "PMC-Patients-V2.json": json_bytes(made)}}


def _pictured(seed):
    return parquet(rows(seed, "question answer", image={"bytes": b"\xff\xd8", "path": None}))


def vqa_rad():
    names = ("train-00000-of-00001-eb8844602202be60", "test-00000-of-00001-e5bc3d208bb4deeb")
    return {
        "official": {"VQA_RAD Dataset Public.json": json_bytes(rows("rad", "question answer"))},
        "huggingface": {f"data/{name}.parquet": _pictured(name) for name in names},
    }


def slake():
    made = partial(rows, columns="img_name question answer answer_type", q_lang=lambda n: ("en", "zh")[n % 2])
    files = {f"{split}.json": json_bytes(made(split, qid=int)) for split in ("train", "validation", "test")}
    return {"official": files | {"imgs.zip": zipped({"imgs/a/source.jpg": b"\xff\xd8"})}}


def pathvqa():
    shards = enumerate(("e9adadb4799f44d3", "7ea98873fc919813", "1628308435019820"))
    return {
        "official": {"unknown/questions.json": json_bytes(rows("path", "question answer"))},
        "huggingface": {f"data/test-0000{n}-of-00003-{end}.parquet": _pictured(n) for n, end in shards},
    }


def medmnist():
    names = shipped_catalog().recipe("medmnist").official.md5
    return {"official": {name: zipped({"train_images.npy": name.encode()}) for name in names}}


def _project(*paths, **known):
    """Where only the names of the tables are known, or a few of their columns."""
    writers = {"gz": csv_gz_bytes, "csv": csv_bytes}
    made = {path: writers[path.rpartition(".")[2]](rows(path, "subject_id stay_id")) for path in paths}
    return {"official": made | known}


def _as_its_recipe(ref):
    """Dozens of tables, whose paths another test holds to the reference list."""
    return lambda: _project(*(table.file for table in shipped_catalog().recipe(ref).tables))


def mimic_cxr():
    more = {"mimic-cxr-reports.zip": zipped({"files/p90/s1.txt": lines(1), "files/p90/s2.txt": lines(2)})}
    more["files/p90/s1/made-up.dcm"] = b"\0" * 128 + b"DICM"
    return _project("cxr-record-list.csv.gz", "cxr-study-list.csv.gz", **more)


def mimic_cxr_jpg():
    tables = [f"mimic-cxr-2.0.0-{name}.csv.gz" for name in ("metadata", "split", "chexpert", "negbio")]
    more = {"IMAGE_FILENAMES": b"files/p90/s1/made-up.jpg\n", "files/p90/s1/made-up.jpg": b"\xff\xd8\xff"}
    return _project(*tables, "mimic-cxr-2.1.0-test-set-labeled.csv", **more)


def mednli():
    columns = "pairID sentence1 sentence2 gold_label"
    return _project(**{f"mli_{split}_v1.jsonl": jsonl_bytes(rows(split, columns)) for split in SPLITS})


def clip():
    more = {f"{split}_ids.csv": b"900001\n900002\n" for split in ("train", "val", "test")}
    more |= {f"character_level/90000{n}.json": json_bytes({"text": prose(n)}) for n in (1, 2)}
    return _project("sentence_level.csv", **more)


def discharge_me():
    names = ("discharge", "discharge_target", "radiology", "diagnosis", "edstays", "triage")
    return _project(*(f"{folder}/{name}.csv.gz" for folder in ("test_phase_1", "other") for name in names))


def ptb_xl():
    return _project("ptbxl_database.csv", "scp_statements.csv", **{"records/1.dat": b"\1\2\3"})


def n2c2():
    """Somebody who took two of the challenges."""
    notes = {f"notes/{n}.xml": lines(n) for n in range(ROWS)}
    files = {"train.zip": zipped(notes), "testing-PHI-Gold-fixed.tar.gz": tarred(notes, "w:gz")}
    return {"official": files}


def _unknown():
    return {"official": {"unknown.csv": csv_bytes(rows("by hand", "id text"))}}


def _one_zip(name):
    return lambda: {"official": {name: zipped({"unknown.csv": csv_bytes(rows(name, "id text"))})}}


def medec():
    columns = "Text ID,Text,Sentences,Error Flag,Error Type,Error Sentence ID,Error Sentence,"
    columns += "Corrected Sentence,Corrected Text"
    names = [f"MEDEC-MS-{s}Set-with-GroundTruth-and-ErrorType.csv" for s in ("Validation", "Test")]
    names.append("MEDEC-Full-TrainingSet-with-ErrorType.csv")
    return {"official": {name: csv_bytes(rows(name, columns)) for name in names}}


def _from(official, **mirrors):
    return lambda: {"official": official()} | {name: mirror() for name, mirror in mirrors.items()}


_BY_NAME = (
    *(medqa, medmcqa, mmlu_medical, mmlu_pro, medxpertqa, head_qa, afrimed_qa, healthbench, medcalc_bench),
    *(healthbench_professional, medcalc_bench_verified, bioasq, medhallu, meddialog, med_halt, equitymedqa),
    *(medsafetybench, mediqa_2019, cochrane_simplification, pmc_patients, vqa_rad, slake, pathvqa, medmnist),
    *(mimic_cxr, mimic_cxr_jpg, mednli, discharge_me, ptb_xl, n2c2, medec),
)
LAYOUTS = {layout.__name__.replace("_", "-"): layout for layout in _BY_NAME} | {
    **{name: _as_its_recipe(name) for name in ("mimiciv", "mimic-iv-demo", "mimic-iv-ed", "eicu-crd")},
    **dict.fromkeys(("emrqa", "medalign", "chexpert"), _unknown),
    "ehrshot": _one_zip("EHRSHOT_MEDS.zip"),
    "umls": _one_zip("umls-2026AA-metathesaurus-full.zip"),
    "medquad": _from(medquad_members),
    "mimic-iii-clinical-action": clip,
    "labelled-notes-hospital-course": partial(_project, "mimic-iv-bhc.csv"),
    "cmb": _from(datasets.cmb, huggingface=datasets.cmb_mirror),
    "cmexam": _from(datasets.cmexam, huggingface=datasets.cmexam_mirror),
    "healthsearchqa": _from(
        datasets.healthsearchqa,
        **dict.fromkeys(("huggingface", "aisc-team-d2"), datasets.healthsearchqa_mirror),
    ),
    "mimiciii": _from(datasets.mimiciii),
    "mimic-iv-note": _from(datasets.mimic_iv_note),
    "ehrnoteqa": _from(datasets.ehrnoteqa),
    "archehr-qa": _from(datasets.archehr_qa),
}
