import hashlib
import random
import time

import pytest

from standins import datasets
from standins.physionet import CREDENTIALED_LICENCE, checksums
from support import flip_byte

# No made-up file has the hash that is pinned for the discharge summaries.
REPIN = ("--repin", "Made-up files")
DISCHARGE = "note/discharge.csv.gz"
PAPERS = {"LICENSE.txt", "SHA256SUMS.txt"}


@pytest.fixture
def accepted(user, projects):
    for name in projects:
        user.accept(name)


def paths(user, name):
    return {file["path"] for file in user.json("show", name)["files"] if file["role"] != "built"}


def rows(user, name):
    return {table["name"]: table["rows"] for table in user.json("show", name)["tables"]}


def data_sent(physionet):
    return {path for path in physionet.downloads if path.rpartition("/")[2] not in PAPERS}


def wget_copy(folder, project, only=None):
    """As `wget -r -np` leaves it. Returns the project's own folder."""
    root = folder / "physionet.org/files" / project.slug / project.version
    files = {path: data for path, data in project.files.items() if only is None or path in {*only, *PAPERS}}
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
        (root / path).with_name("index.html").write_text("<html>Index of /protected/</html>")
    (folder / "physionet.org/robots.txt").write_text("User-agent: *\n")
    return root


@pytest.mark.parametrize("physionet", ["http", "https"], indirect=True)
def test_all_four_recipes_fetch_and_verify(user, projects, accepted):
    user.run("fetch", "mimic-iv-note", *REPIN)
    user.run("fetch", "mimiciii", "ehrnoteqa", "archehr-qa")
    assert user.json("verify")["ok"]
    for name, project in projects.items():
        folder = user.folder(name)
        assert {path: (folder / path).read_bytes() for path in paths(user, name)} == project.files
    assert len(rows(user, "mimiciii")) == 26
    assert rows(user, "ehrnoteqa") == {"questions": 6, "processed": 6, "processed-mcq": 6}
    assert rows(user, "archehr-qa").items() >= {"dev": 2, "test": 3, "test-2026": 2}.items()


def test_tables_that_the_list_lacks_stay_in_view_until_they_arrive(user, projects, accepted, tmp_path):
    files = projects["mimiciii"].files
    whole = dict(files)
    lines = files["SHA256SUMS.txt"].splitlines(keepends=True)
    files["SHA256SUMS.txt"] = b"".join(line for line in lines if b"PATIENTS" not in line)
    assert "25 of 26 tables" in user.run("fetch", "mimiciii").out
    assert "only 25 of 26 tables" in user.run("verify").out
    user.run("audit", "export", tmp_path / "audit")
    assert "only 25 of 26 tables" in (tmp_path / "audit/data/report.html").read_text(encoding="utf-8")
    files.update(whole)
    user.run("fetch", "mimiciii", "--refresh", *REPIN)
    assert "tables" not in user.run("verify").out


def test_the_licence_the_agreement_and_both_addresses_are_recorded(user, physionet, accepted):
    user.run("fetch", "archehr-qa")
    shown = user.json("show", "archehr-qa")
    texts = {document["kind"]: document["text"] for document in shown["documents"]}
    assert texts["licence"] == datasets.LICENCE.decode()
    assert "2. A made-up second promise." in texts["agreement"]
    assert (shown["declared_licence"], shown["licence_conflict"]) == (CREDENTIALED_LICENCE, False)
    file = next(file for file in shown["files"] if file["path"] == "dev/archehr-qa.xml")
    path = "/files/archehr-qa-bionlp-task-2025/1.4/dev/archehr-qa.xml"
    assert (file["url"], file["requested_url"]) == (f"https://physionet.org{path}", physionet.url + path)


def test_a_reworded_agreement_is_reported_until_it_is_accepted_again(user, projects, accepted):
    user.run("fetch", "mimiciii", "--include", "PATIENTS*")
    projects["mimiciii"].clauses.append("A new promise.")
    assert "agreement text has changed" in user.run("fetch", "mimiciii", status=1).err
    user.accept("mimiciii")
    user.run("fetch", "mimiciii")


def test_a_list_that_contradicts_our_pin_stops_that_file_before_it_is_downloaded(user, physionet, accepted):
    ran = user.run("fetch", "mimic-iv-note", "--include", DISCHARGE, status=1)
    assert "27bc552edaf81c2a" in ran.err
    assert data_sent(physionet) == set()


@pytest.mark.parametrize("flags", [(), REPIN])
def test_a_file_damaged_on_the_way_is_not_held_even_when_repinning(user, physionet, accepted, flags):
    name, path = ("mimic-iv-note", DISCHARGE) if flags else ("mimiciii", "PATIENTS.csv.gz")
    # The byte is in the gzip header's time, so only the hash can tell.
    physionet.before = lambda request: request.path.endswith(path) and setattr(request, "flip_byte", 5)
    assert f"{path}: does not have" in user.run("fetch", name, *flags, status=1).err
    assert path not in paths(user, name)
    physionet.before = None
    user.run("fetch", name, *flags)
    assert user.json("verify", name)["ok"]


def test_repinning_takes_bytes_that_the_list_disowns_once_they_have_arrived_twice(user, projects, accepted):
    projects["mimiciii"].files["README.md"] = b"Changed after the list was written.\n"
    user.run("fetch", "mimiciii", "--include", "README.md", *REPIN, status=1)
    report = user.json("fetch", "mimiciii", "--include", "README.md", *REPIN)
    assert report["datasets"][0]["repinned"] == ["README.md"]


def test_a_part_verifies_as_a_part_and_can_grow(user, physionet, accepted):
    user.run("fetch", "mimiciii", "--include", "NOTEEVENTS*")
    assert paths(user, "mimiciii") == {"NOTEEVENTS.csv.gz", *PAPERS}
    assert user.json("verify", "mimiciii")["ok"]
    assert "1 of 27 files" in user.run("show", "mimiciii").out
    physionet.requests.clear()
    user.run("fetch", "mimiciii", "--include", "PATIENTS*")
    assert data_sent(physionet) == {"mimiciii/1.4/PATIENTS.csv.gz"}
    flip_byte(user.folder("mimiciii") / "NOTEEVENTS.csv.gz")
    findings = user.json("verify", "mimiciii", status=1)["findings"]
    assert [(finding["kind"], finding["path"]) for finding in findings] == [("changed", "NOTEEVENTS.csv.gz")]


def test_a_folder_called_files_is_the_project_s_own_and_not_the_one_in_its_address(user, physionet, accepted):
    physionet.publish("images", "1.0", {"files/a.jpg": b"x", "labels.csv": b"x\n1\n"}, credentialed=False)
    user.run("add", "images", "physionet://images/1.0", "--terms", "CC-BY-4.0")
    user.run("fetch", "images", "--include", "files/*")
    assert paths(user, "images") == {"files/a.jpg", *PAPERS}


def test_a_mistyped_part_does_not_call_a_sound_copy_damaged(user, accepted):
    user.run("fetch", "archehr-qa")
    ran = user.run("fetch", "archehr-qa", "--include", "dve/*", status=2)
    assert ran.out == "archehr-qa: still held, but this command failed\n"


def test_a_held_project_is_not_asked_for_again(user, physionet, accepted):
    user.run("fetch", "archehr-qa")
    physionet.requests.clear()
    user.run("fetch", "archehr-qa")
    assert physionet.requests == []


def test_an_open_project_is_added_and_fetched_with_no_login(user, physionet):
    user.configure(rewrite=physionet.rewrite)
    files = {"a b/c%#é.csv": b"x\n1\n", ".hidden": b"1", "empty.txt": b"", "a b/SHA256SUMS.txt": b"nested"}
    project = physionet.publish("open-set", "1.0.0", files, credentialed=False)
    user.run("add", "mine", "physionet://open-set/1.0.0", "--terms", "CC-BY-4.0")
    user.run("fetch", "mine")
    assert paths(user, "mine") == set(project.files)
    assert user.json("verify")["ok"]


def test_a_credentialed_project_added_under_open_terms_keeps_its_own(user, physionet, projects):
    physionet.publish("other", "1.0", {"a.csv": b"x\n1\n"})
    user.run("add", "mine", "physionet://other/1.0", "--terms", "MIT")
    assert "physionet-credentialed-1.5.0" in user.run("fetch", "mine", status=3).err
    user.accept("mine")
    user.run("fetch", "mine")
    shown = user.json("show", "mine")
    assert (shown["licence_conflict"], shown["permissions"]["redistribute"]["verdict"]) == (True, "forbidden")


@pytest.fixture
def large_file(user, physionet, projects):
    content = random.Random(1).randbytes(40 * 2**20)
    physionet.publish("big", "1.0", {"signal.dat": content})
    user.run("add", "big", "physionet://big/1.0", "--terms", "physionet-credentialed-1.5.0")
    user.accept("big")
    return hashlib.sha256(content).hexdigest()


def held_hash(user):
    return hashlib.sha256((user.folder("big") / "signal.dat").read_bytes()).hexdigest()


def test_a_killed_download_resumes_under_a_new_session(user, physionet, large_file):
    physionet.throttle = 2 * 2**20
    with user.start("fetch", "big") as process:
        while physionet.bytes_sent < 24 * 2**20 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert physionet.most_at_once > 1
    physionet.throttle = None
    physionet.sessions.clear()
    physionet.requests.clear()
    user.run("fetch", "big")
    assert 0 < physionet.bytes_sent < (16 + 6 * 3) * 2**20
    assert held_hash(user) == large_file


def test_ranges_share_one_new_login_when_the_session_ends_in_mid_download(user, physionet, large_file):
    def expire_after_the_first_range(request):
        earlier = [r for r in physionet.requests if r.path.endswith(".dat") and r.status in (200, 206)]
        if any(r.method == "GET" for r in earlier) and len(physionet.logins) == 1:
            physionet.sessions.clear()

    physionet.before = expire_after_the_first_range
    user.run("fetch", "big")
    assert len(physionet.logins) == 2
    assert held_hash(user) == large_file


def test_ehrnoteqa_names_every_missing_acceptance_before_any_request(user, physionet, projects):
    message = user.run("fetch", "ehrnoteqa", status=3).err
    assert "accept ehrnoteqa" in message
    assert "accept mimic-iv-note" in message
    assert physionet.requests == []


@pytest.mark.parametrize("unsigned", [["ehrnoteqa"], ["mimic-iv-note"], ["ehrnoteqa", "mimic-iv-note"]])
def test_ehrnoteqa_proves_access_to_both_projects_first(user, physionet, projects, accepted, unsigned):
    physionet.account.unsigned = {(projects[name].slug, projects[name].version) for name in unsigned}
    message = user.run("fetch", "ehrnoteqa", *REPIN, status=4).err
    assert {name for name in projects if f"/sign-dua/{projects[name].slug}/" in message} == set(unsigned)
    assert data_sent(physionet) == set()


@pytest.mark.parametrize("folder", ["", "1.0.1/"])
def test_ehrnoteqa_takes_one_file_from_its_parent(user, physionet, accepted, folder):
    physionet.publish("ehr-notes-qa-llms", "1.0.1", datasets.ehrnoteqa(folder=folder))
    user.run("fetch", "ehrnoteqa", *REPIN)
    assert data_sent(physionet) == {
        f"mimic-iv-note/2.2/{DISCHARGE}",
        f"ehr-notes-qa-llms/1.0.1/{folder}EHRNoteQA.jsonl",
    }
    assert rows(user, "ehrnoteqa")["processed"] == 6
    assert user.json("verify")["ok"]


@pytest.mark.parametrize("how", ["fetch", "adopt", "adopt a part"])
def test_ehrnoteqa_reuses_a_parent_that_is_held(user, physionet, projects, accepted, tmp_path, how):
    if how == "fetch":
        user.run("fetch", "mimic-iv-note", *REPIN)
    else:
        only, flags = ([DISCHARGE], ["--include", DISCHARGE]) if "part" in how else (None, [])
        user.run(
            "adopt", "mimic-iv-note", wget_copy(tmp_path, projects["mimic-iv-note"], only), *flags, *REPIN
        )
    physionet.requests.clear()
    user.run("fetch", "ehrnoteqa")
    assert not [request for request in physionet.requests if "mimic" in request.path]
    assert rows(user, "ehrnoteqa")["processed"] == 6


@pytest.mark.parametrize("from_the_top", [False, True])
def test_a_wget_copy_is_adopted_in_place_offline(user, physionet, projects, accepted, tmp_path, from_the_top):
    root = wget_copy(tmp_path, projects["mimiciii"])
    wget_copy(tmp_path, projects["archehr-qa"])
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    user.run("adopt", "mimiciii", tmp_path if from_the_top else root)
    assert (user.folder("mimiciii"), paths(user, "mimiciii")) == (root, set(projects["mimiciii"].files))
    assert user.json("verify", "mimiciii")["ok"]
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before
    assert physionet.requests == []


def test_a_wget_copy_with_a_cut_file_is_not_adopted(user, projects, accepted, tmp_path):
    root = wget_copy(tmp_path, projects["mimiciii"])
    (root / "CHARTEVENTS.csv.gz").write_bytes(projects["mimiciii"].files["CHARTEVENTS.csv.gz"][:-9])
    assert "CHARTEVENTS.csv.gz" in user.run("adopt", "mimiciii", root, status=1).err
    assert not user.json("show", "mimiciii")["held"]


def test_a_wget_copy_that_agrees_with_its_own_list_must_match_our_pin_too(user, projects, accepted, tmp_path):
    root = wget_copy(tmp_path, projects["mimic-iv-note"])
    assert "27bc552edaf81c2a" in user.run("adopt", "mimic-iv-note", root, status=1).err
    assert not user.json("show", "mimic-iv-note")["held"]


def test_a_list_with_a_path_outside_the_project_is_refused_whole(user, physionet, projects, accepted):
    projects["mimiciii"].files["SHA256SUMS.txt"] += checksums({"../../outside.csv": b"x"})
    assert "unsafe" in user.run("fetch", "mimiciii", status=5).err
    assert data_sent(physionet) == set()
