import json
import shutil
from xml.etree import ElementTree

import pytest

from datamgr.reports.ci import Outcome, annotations, junit_xml
from standins.locking import QA, REASON, kinds
from support import flip_byte

GITHUB = {"GITHUB_ACTIONS": "true"}


@pytest.fixture
def data(author, tmp_path):
    author.hold()
    author.hold_cmexam()
    author.lock()
    return shutil.copytree(author.home / "data", tmp_path / "mount")


def test_it_needs_no_key_or_network_and_creates_no_home(author, data, server, tmp_path):
    server.requests.clear()
    places = {"DATAMGR_HOME": str(tmp_path / "none/home"), "XDG_CONFIG_HOME": str(tmp_path / "none/config")}
    process = author.start("verify", "--lock", author.lock_file, "--data", data, "--json", env=places)
    report = json.loads(process.communicate()[0])
    assert (process.returncode, report["ok"], report["findings"]) == (0, True, [])
    assert not (tmp_path / "none").exists()
    assert not server.requests


def test_changed_missing_and_extra_files_are_each_named(other, data):
    folder = next((data / "cmexam").iterdir())
    flip_byte(folder / "built/val-mcq.jsonl")
    (folder / "train.csv").unlink()
    (folder / "notes.txt").write_text("Mine.")
    report = other.check(data=data, status=1)
    assert kinds(report) == [
        ("changed", "built/val-mcq.jsonl"),
        ("missing", "train.csv"),
        ("extra", "notes.txt"),
    ]
    assert {finding["dataset"] for finding in report["findings"]} == {"cmexam"}
    other.check("qa", data=data)


def test_an_absent_dataset_fails_unless_that_is_allowed(other, data):
    shutil.rmtree(data / "cmexam")
    assert kinds(other.check(data=data, status=1)) == [("not-checked", None)]
    report = other.check("--allow-missing", data=data)
    assert [dataset["checked"] for dataset in report["datasets"]] == [False, True]
    flip_byte(data / "qa/1/qa.csv")
    other.check("--allow-missing", data=data, status=1)
    other.check("--allow-missing", data=data / "empty", status=2)
    (data / "empty").mkdir()
    shown = other.run("verify", "--lock", other.lock_file, "--data", data / "empty", "--allow-missing").out
    assert "no data was checked" in shown


def test_a_lock_saved_on_windows_reads_the_same(other, data):
    other.lock_file.write_bytes(b"\xef\xbb\xbf" + other.lock_file.read_bytes().replace(b"\n", b"\r\n"))
    other.check(data=data)


def test_junit_tells_failed_from_skipped(other, data, tmp_path):
    shutil.rmtree(data / "cmexam")
    flip_byte(data / "qa/1/qa.csv")
    other.check("--allow-missing", "--junit", tmp_path / "reports/lock.xml", data=data, status=1)
    (suite,) = ElementTree.parse(tmp_path / "reports/lock.xml").getroot()
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert "qa.csv" in suite.find("testcase[@name='qa@1']/failure").get("message")
    assert REASON in suite.findtext("testcase/system-out")


def test_annotations_are_written_on_github_only_and_keep_out_of_the_json(other, data):
    flip_byte(data / "qa/1/qa.csv")
    command = ("verify", "--lock", other.lock_file, "--data", data)
    assert "::error" not in other.run(*command, status=1).text
    lines = other.run(*command, env=GITHUB, status=1).out.splitlines()
    assert [line.split()[0] for line in lines if line.startswith("::")] == ["::warning", "::error"]
    ran = other.run(*command, "--json", env=GITHUB, status=1)
    assert not ran.json["ok"]
    assert "title=datamgr qa@1::changed: qa.csv" in ran.err


def test_plain_verify_reports_to_ci_without_names_that_could_identify_patients(author, tmp_path):
    report = tmp_path / "report.xml"
    author.run("verify", "--junit", report, status=1)
    assert "nothing-held" in report.read_text()
    (tmp_path / "own").mkdir()
    (tmp_path / "own/p90000001.csv").write_bytes(QA)
    author.run("add", "own", tmp_path / "own", "--terms", "confidential")
    author.run("fetch", "own")
    author.run("verify", "--junit", report)
    assert ElementTree.parse(report).getroot().get("failures") == "0"
    flip_byte(tmp_path / "own/p90000001.csv")
    annotation = author.run("verify", "--junit", report, "--json", env=GITHUB, status=1).err
    assert "::error title=datamgr own@1::changed: 1 file" in annotation
    assert "p9000" not in annotation + report.read_text()


def test_users_text_stays_text_in_both_reports():
    awkward = "a]]><b>&%0A\x1b\ud800\n::error::forged"
    outcome = Outcome("x,y::z", [("extra", awkward)])
    failure = ElementTree.fromstring(junit_xml("suite", [outcome])).find(".//failure")
    assert "a]]><b>&%0A\\x1b" in failure.text
    (line,) = annotations([outcome])
    assert line.startswith("::error title=datamgr x%2Cy%3A%3Az::extra: a]]><b>&%250A")
    assert "\n" not in line


@pytest.mark.parametrize("flags", [["--data", "x"], ["--allow-missing"], ["--lock", "x", "--quick"]])
def test_options_that_do_not_go_together_are_refused(user, flags):
    assert "--lock" in user.run("verify", *flags, status=2).err
