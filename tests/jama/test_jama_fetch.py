import json
import signal
import threading

import pytest

from datamgr.fetching.options import FetchOptions, Locked
from datamgr.jama.summary import case_digests, case_digests_in, withdrawn
from datamgr.operations.fetch import fetch
from standins.journal import NAME, JournalSite, Subscriber
from standins.journal_pages import made_up_case, made_up_links
from support import flip_byte, real_data

JAMA = "jama-clinical-challenge"
REF = f"{NAME}@1"
TROUBLE = {
    2: "paywalled",
    4: "challenged",
    6: "removed",
    8: "relaid",
    10: "wrong answer",
    12: "broken",
    14: "five options",
    16: "unexplained",
}
FLAGGED = {10: ["answer differs"], 14: ["not four options"], 16: ["no explanation"]}
REPORTED = {2: "no access", 4: "challenged", 6: "gone", 8: "layout changed", 12: "failed", **FLAGGED}


def test_all_the_real_links_rebuild_whole_once_the_trouble_has_passed(tmp_path):
    listed = next(real_data("upstream").rglob("jama_links.json")).read_bytes()
    with JournalSite(json.loads(listed), list_bytes=listed) as site:
        reader = Subscriber(tmp_path, site, accept=None)
        reader.accept(JAMA, "--reference", "Site licence 42")
        site.trouble = dict(TROUBLE)
        assert "1,519 of 1,524" in reader.fetch(name=JAMA, status=1).text
        assert reader.problems(JAMA) == REPORTED
        site.trouble.clear()
        site.requests.clear()
        assert "1,524 of 1,524" in reader.fetch(name=JAMA).out
    assert site.asked_for == [2, 4, 6, 8, 12]
    assert reader.problems(JAMA) == FLAGGED
    assert [(c["id"], c["link"], c["answer"]) for c in reader.cases(JAMA)] == [
        (entry["id"], entry["link"], entry["answer"]) for entry in site.links
    ]
    assert reader.json("verify", JAMA)["ok"]


@pytest.mark.parametrize("name", [JAMA, NAME])
@pytest.mark.parametrize("transport", ["httpx", "cloudscraper"])
def test_no_request_is_made_before_acceptance_or_under_adopt_only(site, tmp_path, name, transport):
    reader = Subscriber(tmp_path, site, accept=None)
    assert "--reference" in reader.fetch("--transport", transport, name=name, status=3).err
    reader.run("accept", name, "--by", "Lab manager", "--purpose", "Testing", status=2)
    assert "I affirm" not in reader.accept(name, "--adopt-only").text
    assert "adoption only" in reader.fetch("--transport", transport, name=name, status=3).err
    assert site.requests == []


def test_other_terms_in_a_users_recipe_do_not_lift_the_journals(site, tmp_path):
    reader = Subscriber(tmp_path, site, accept=None)
    reader.write_recipe(terms="CC0-1.0")
    reader.fetch(status=3)
    assert site.requests == []


def test_the_affirmation_is_printed_and_recorded(reader):
    assert "covers automated retrieval" in reader.accept(JAMA, "--reference", "Site licence 42").out
    assert "covers automated retrieval" in reader.json("show", JAMA)["acceptances"][0]["affirmation"]


def test_a_whole_set_is_built_verified_and_never_asked_for_again(site, reader):
    assert "Full-text access is confirmed" in reader.fetch().err
    made, case = made_up_case(site.links[4]), reader.cases()[4]
    assert case["question"] == "\n\n".join([*made.history, made.question])
    assert (case["id"], case["journal"], case["has_image"]) == (4, "jama", made.has_image)
    shown = reader.json("show", NAME)
    tables = ["links", "cases", "jama_raw.csv", "jama_raw.json", "cases-mcq"]
    assert {table["name"]: table["rows"] for table in shown["tables"]} == dict.fromkeys(tables, 20)
    assert (shown["held"], shown["state"], shown["journal"]["problems"]) == (True, "verified", [])
    assert reader.json("verify")["ok"]
    site.requests.clear()
    assert reader.json("fetch", NAME)["datasets"][0]["built"] == []
    assert site.requests == []


def test_two_homes_build_the_same_bytes_from_pages_that_differ(site, reader, colleague):
    reader.fetch()
    site.trouble = {3: "broken"}
    colleague.fetch("--limit", "7", status=1)
    site.trouble.clear()
    colleague.fetch("--transport", "cloudscraper")
    pages = [(user.folder(NAME) / "pages/9000000.html").read_bytes() for user in (reader, colleague)]
    assert pages[0] != pages[1]
    assert reader.built() == colleague.built() and len(reader.built()) == 4


def test_digests_name_the_one_edited_case_with_or_without_a_store(site, reader, colleague):
    reader.fetch()
    site.trouble = {7: "edited"}
    colleague.fetch()
    with reader.workspace() as workspace:
        ours = case_digests(workspace, REF)
    assert ours == case_digests_in(reader.folder(NAME))
    assert [
        case for case, digest in case_digests_in(colleague.folder(NAME)).items() if ours[case] != digest
    ] == ["7"]


def test_each_kind_of_trouble_is_reported_and_the_count_shows_everywhere(site, reader):
    site.trouble = dict(TROUBLE)
    ran = reader.fetch(status=1)
    assert reader.problems() == REPORTED
    for words in ("no access", "challenged", "gone", "layout changed", "failed", "answer differs: case 10"):
        assert words in ran.err
    others = [["list"], ["show", NAME], ["path", NAME, "cases"], ["log"]]
    for output in (ran, reader.run("verify", status=1), *(reader.run(*command) for command in others)):
        assert "15 of 20" in output.text
    assert not reader.json("show", NAME)["held"]
    assert [case["id"] for case in reader.cases()] == [n for n in range(20) if n not in (2, 4, 6, 8, 12)]


def test_the_probe_stops_a_run_with_no_access_and_cookies_mend_it(site, reader, tmp_path):
    site.session = "s3cret"
    ran = reader.fetch(status=4)
    assert "--cookies" in ran.err and "0 of 20" in ran.out
    assert site.asked_for == [0, 1, 2]
    (tmp_path / "cookies.txt").write_text(".jamanetwork.com\tTRUE\t/\tTRUE\t0\tsession\ts3cret\n")
    ran = reader.fetch("--cookies", tmp_path / "cookies.txt")
    assert "s3cret" not in ran.text + json.dumps([reader.events(), reader.json("show", NAME)])
    assert not any(request.headers["Cookie"] for request in site.requests if "lists" in request.path)


def test_articles_that_always_fail_do_not_keep_later_runs_from_the_rest(site, reader):
    site.trouble = dict.fromkeys(range(3, 8), "paywalled")
    reader.fetch(status=4)
    assert len(reader.cases()) == 3
    reader.fetch(status=4)
    assert len(reader.cases()) == 15


def test_the_delay_is_two_seconds_unless_given(site, reader):
    reader.run("fetch", NAME, "--limit", "1", status=1)
    assert site.arrivals[1] - site.arrivals[0] >= 2


@pytest.mark.parametrize(
    "options",
    [["--delay", "-1"], ["--delay", "nan"], ["--limit", "0"], ["--cookies", "absent"], ["--include", "*"]],
)
def test_a_bad_option_is_refused_before_any_request(site, reader, options):
    assert options[0] in reader.fetch(*options, status=2).err.replace("absent", "--cookies")
    assert site.requests == []


def test_the_choice_of_cloudscraper_is_logged(reader):
    reader.fetch("--transport", "cloudscraper")
    assert "with cloudscraper" in reader.run("log").out


def test_a_mended_selector_needs_no_new_request(site, reader):
    site.trouble = dict.fromkeys(range(5, 20), "relaid")
    assert "journal.selectors.quiz" in reader.fetch(status=1).err
    reader.write_recipe(journal={"selectors": {"quiz": "div.online-quiz, div.quiz-panel"}})
    assert "stale" in reader.run("verify", status=1).text
    site.requests.clear()
    reader.fetch()
    assert site.requests == [] and len(reader.cases()) == 20


def test_only_articles_that_are_gone_can_be_acknowledged(site, reader):
    site.trouble = {6: "removed", 9: "paywalled"}
    assert "--repin" in reader.fetch(status=1).err
    reader.fetch("--repin", "Retracted", status=1)
    del site.trouble[9]
    site.requests.clear()
    assert "19 of 20 cases, 1 withdrawn" in reader.fetch().out
    assert site.asked_for == [9]
    assert reader.json("verify")["ok"] and "Retracted" in reader.run("show", NAME).out
    with reader.workspace() as workspace:
        assert withdrawn(workspace, REF) == {"6": "Retracted"}
    site.trouble.clear()
    reader.fetch("--refresh")
    assert reader.problems() == {} and reader.json("show", NAME)["repins"] == []


def test_a_lock_files_withdrawals_are_taken_as_repins(site, reader):
    with reader.workspace() as workspace:
        options = FetchOptions(delay=0, locked=Locked(withdrawn={"6": "Retracted", "999": "Not listed"}))
        assert fetch(workspace, [NAME], options).ok
        assert withdrawn(workspace, REF) == {"6": "Retracted"}
    assert 6 not in site.asked_for


def test_an_edited_article_is_taken_only_with_a_repin(site, reader):
    reader.fetch()
    before = reader.built()
    site.trouble = {7: "edited", 8: "paywalled"}
    ran = reader.fetch("--refresh", status=1)
    assert "case 7" in ran.err and "could not be compared" in ran.err
    assert reader.built() == before
    reader.fetch("--refresh", "--repin", "Corrected by the journal")
    assert "corrected" in reader.cases()[7]["explanation"]


def test_damaged_pages_and_tables_are_found_and_mended(site, reader):
    reader.fetch()
    before, folder = reader.built(), reader.folder(NAME)
    flip_byte(folder / "pages/9000003.html", 900)
    (folder / "pages/9000005.html").unlink()
    flip_byte(folder / "built/cases.jsonl", 200)
    (folder / "built/jama_raw.csv").unlink()
    assert {"changed", "missing"} <= {
        finding["kind"] for finding in reader.json("verify", status=1)["findings"]
    }
    site.requests.clear()
    reader.fetch()
    assert site.asked_for == [3, 5] and reader.built() == before
    assert reader.json("verify")["ok"]


@pytest.mark.parametrize("stop", [signal.SIGINT, getattr(signal, "SIGKILL", signal.SIGTERM)])
def test_a_stopped_run_resumes(site, reader, colleague, stop):
    reached, released = threading.Event(), threading.Event()
    site.trouble[4] = lambda request: (reached.set(), released.wait(20))
    with reader.start("fetch", NAME, "--delay", "0.4") as process:
        assert reached.wait(20)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    released.set()
    assert " of 20" in reader.json("show", NAME)["extent"]
    site.requests.clear()
    reader.fetch()
    assert 0 not in site.asked_for
    colleague.fetch()
    assert reader.built() == colleague.built() and reader.json("verify")["ok"]


def test_remove_takes_the_pages_of_a_killed_run(site, reader):
    reached, released = threading.Event(), threading.Event()
    site.trouble[4] = lambda request: (reached.set(), released.wait(20))
    with reader.start("fetch", NAME, "--delay", "0") as process:
        assert reached.wait(20)
        process.kill()
    released.set()
    assert list(reader.home.glob("data/*/*/pages/*"))
    assert reader.json("remove", NAME, "--yes")["files_left"] == 0
    assert not list(reader.home.glob("data/*/*"))


def test_show_gives_the_four_facts(reader):
    reader.fetch()
    shown, journal = reader.run("show", NAME).out, reader.json("show", NAME)["journal"]
    images = sum(case["has_image"] for case in reader.cases())
    for fact in (
        journal["first_retrieved"],
        "20 of 20 cases",
        "Site licence 42",
        f"an image in {images} cases",
    ):
        assert fact in shown.partition("State these with any result")[2].partition("Tables")[0]


def test_no_text_of_a_case_reaches_a_report_or_the_log(site, reader):
    site.trouble = dict(TROUBLE)
    said = reader.fetch("--json", status=1).text + json.dumps([reader.events(), reader.json("show", NAME)])
    for made in map(made_up_case, site.links):
        assert not any(text[:20] in said for text in (*made.history, *made.options, *made.explanation))


def test_a_link_list_in_the_users_own_folder_can_grow(site, reader, tmp_path):
    file = tmp_path / "list" / "links.json"
    file.parent.mkdir()
    file.write_text(json.dumps(made_up_links(5)))
    reader.write_recipe(sources=[{"kind": "local", "folder": str(file.parent)}])
    assert "5 of 5" in reader.fetch().out
    file.write_text(json.dumps(made_up_links(7, first=1)))
    reader.fetch(status=1)
    assert "7 of 7" in reader.fetch("--repin", "Newer cases").out
    assert site.asked_for == list(range(8))
    assert reader.json("verify")["ok"] and list(file.parent.iterdir()) == [file]
    assert "7 of 7" in reader.run("show", NAME).out
