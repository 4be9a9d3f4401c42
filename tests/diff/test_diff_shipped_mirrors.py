import csv
from urllib.parse import unquote

import pytest

from standins import datasets
from support import flip_byte, real_data

COUNTS = ("same", "changed", "only_official", "only_mirror", "blank")
QUESTIONS = datasets.health_questions(3156) + datasets.health_questions(17)


def counts(report):
    return {table["name"]: tuple(table[key] for key in COUNTS) for table in report["tables"]}


def diff(user, name, status=0):
    return user.json("diff", name, "--source", "huggingface", status=status)


def serve(server, name, files):
    for url, content in datasets.by_address(name, files).items():
        server.files[unquote(url.split("/", 3)[3])] = content


def hold(user, server, name, files):
    serve(server, name, files)
    user.accept(name)
    user.run("fetch", name, "--repin", "Made-up files")


def on_disk(user):
    files = (file for area in ("data", "partial", "quarantine") for file in (user.home / area).rglob("[!.]*"))
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files if file.is_file()}


@pytest.fixture
def health(user, server, hub):
    hold(user, server, "healthsearchqa", datasets.healthsearchqa(QUESTIONS))
    return lambda questions: hub.publish(
        "katielink/healthsearchqa", datasets.healthsearchqa_mirror(questions, 1263)
    )


@pytest.fixture
def cmexam(user, server, hub):
    hold(user, server, "cmexam", datasets.cmexam())
    return hub.publish("fzkuji/CMExam", datasets.cmexam_mirror(), lfs=["train.json"])


def test_blank_rows_alone_are_a_note_and_the_result_is_recorded(user, server, health):
    repo, before = health(QUESTIONS), on_disk(user)
    server.requests.clear()
    report = diff(user, "healthsearchqa")
    assert counts(report) == {"all": (3173, 0, 0, 0, 1263), "multimedqa140": (140, 0, 0, 0, 0)}
    assert on_disk(user) == before
    assert not server.requests
    (event,) = [event for event in user.events() if event["action"] == "diff"]
    assert (event["outcome"], event["detail"]["revision"]) == ("ok", repo.commit)
    assert "The mirror huggingface agrees" in user.run("show", "healthsearchqa").out


def test_one_altered_question_is_named_by_its_row_and_never_shown(user, health):
    health([*QUESTIONS[:499], "Is water wet?", *QUESTIONS[500:]])
    report = diff(user, "healthsearchqa", 1)
    assert counts(report)["all"] == (3172, 1, 0, 0, 1263)
    assert report["tables"][0]["rows"]["changed"] == [[500, 500]]
    shown = user.run("diff", "healthsearchqa", "--source", "huggingface", status=1).text
    assert "Changed: row 500" in shown
    told = shown + str(report) + str(user.events())
    assert "water" not in told
    assert QUESTIONS[499] not in told


@pytest.mark.parametrize("row", [700, 3173])  # the last repeats an earlier question
def test_one_dropped_question_is_found_even_if_it_is_a_duplicate(user, health, row):
    health(QUESTIONS[: row - 1] + QUESTIONS[row:])
    report = diff(user, "healthsearchqa", 1)
    assert counts(report)["all"] == (3172, 0, 1, 0, 1263)
    assert report["tables"][0]["rows"]["only_official"] == [row]


def test_the_real_questions_survive_a_workbook_and_a_csv(user, server, hub):
    with (real_data("samples") / "healthsearchqa-questions.csv").open(encoding="utf-8", newline="") as file:
        questions = [row["question"] for row in csv.DictReader(file)]
    hold(user, server, "healthsearchqa", datasets.healthsearchqa(questions))
    hub.publish("katielink/healthsearchqa", datasets.healthsearchqa_mirror(questions, 1263))
    assert counts(diff(user, "healthsearchqa"))["all"] == (3173, 0, 0, 0, 1263)


def test_csv_and_json_lines_compare_as_equal_whichever_is_held(user, cmexam):
    equal = dict.fromkeys(("train", "val", "test"), (10, 0, 0, 0, 0))
    report = diff(user, "cmexam")
    assert (counts(report), report["held"]) == (equal, "official")
    assert "Difficulty level" in report["tables"][2]["notes"][0]
    user.run("fetch", "cmexam", "--source", "huggingface")
    before = on_disk(user)
    report = diff(user, "cmexam")
    assert (counts(report), report["held"]) == (equal, "huggingface")
    assert on_disk(user) == before


def test_an_edited_option_or_answer_is_a_change_in_any_order(user, hub, cmexam):
    tables = datasets.cmexam_tables()
    tables["val"][1]["Options"] += "不"
    tables["val"][6]["Answer"] = "E"
    tables["val"].reverse()
    hub.publish("fzkuji/CMExam", datasets.cmexam_mirror(tables))
    assert diff(user, "cmexam", 1)["tables"][1]["rows"]["changed"] == [[2, 9], [7, 4]]


def test_line_ends_do_not_count_and_a_table_that_is_not_mirrored_is_said(user, server, hub):
    commit = user.workspace().dataset("cmb").source("huggingface").revision
    hub.publish("FreedomIntelligence/CMB", datasets.cmb_mirror(), commit=commit)
    user.accept("cmb")
    user.run("fetch", "cmb", "--source", "huggingface", "--repin", "Made-up files")
    hold(user, server, "cmb", datasets.cmb())
    report = diff(user, "cmb")
    assert [table["same"] for table in report["tables"]] == [8, 8, 8, 3]
    assert report["not_mirrored"] == ["test-answers"]
    assert "1 table not in this mirror" in report["summary"]


def test_nothing_is_asked_before_the_terms_are_accepted(user, server, hub):
    diff(user, "cmexam", 3)
    user.accept("cmexam", "--adopt-only")
    diff(user, "cmexam", 3)
    assert not server.requests + hub.requests


def test_an_official_file_that_fails_its_pin_is_not_compared_or_kept(user, server, hub):
    serve(server, "cmexam", datasets.cmexam())
    hub.publish("fzkuji/CMExam", datasets.cmexam_mirror())
    user.accept("cmexam")
    report = diff(user, "cmexam", 1)
    assert all("catalog's pin" in table["problem"] and not table["compared"] for table in report["tables"])
    assert not on_disk(user)


@pytest.mark.parametrize("path", ["train.json", "valid.json"])
def test_a_mirror_file_without_the_hub_s_hash_is_not_compared(user, hub, cmexam, path):
    if path in cmexam.lfs:
        hub.cdn.corrupt(at=20, times=None)
    else:
        hub.before = lambda r: setattr(r, "flip_byte", 20) if r.path.endswith(path) else None
    (table,) = [table for table in diff(user, "cmexam", 1)["tables"] if not table["compared"]]
    assert path in table["problem"]
    assert "hash" in table["problem"]


def test_a_damaged_held_file_is_not_compared(user, cmexam):
    flip_byte(user.folder("cmexam") / "val.csv", at=60)
    assert [table["compared"] for table in diff(user, "cmexam", 1)["tables"]] == [True, False, True]


def test_a_mapped_column_that_is_gone_is_no_pass(user, hub, health):
    files = datasets.healthsearchqa_mirror(QUESTIONS)
    hub.publish(
        "katielink/healthsearchqa", {**files, "all.csv": files["all.csv"].replace(b"question", b"text")}
    )
    assert not diff(user, "healthsearchqa", 1)["tables"][0]["compared"]


def test_a_mirror_with_none_of_the_expected_files_is_no_pass(user, hub, health):
    hub.publish("aisc-team-d2/healthsearchqa", {"other.csv": b"a\n1\n"})
    assert (
        "not shown to agree" in user.run("diff", "healthsearchqa", "--source", "aisc-team-d2", status=1).out
    )


def test_a_failed_download_leaves_nothing_behind(user, hub, cmexam):
    before = on_disk(user)
    hub.cdn.fail(None, 500, times=None)
    diff(user, "cmexam", 5)
    assert on_disk(user) == before


@pytest.mark.parametrize(
    "call", [["pubmedqa"], ["healthsearchqa"], ["cmb", "--source", "official"], ["cmb", "--source", "x"]]
)
def test_it_needs_a_mirror(user, call):
    assert user.run("diff", *call, status=2).err
