import csv
import hashlib
import io
import json

import pytest

from datamgr.jama.summary import case_digests_in
from standins.journal import NAME, Subscriber
from standins.journal_pages import abstract_page, article_page, made_up_case, made_up_links, relaid_page


@pytest.fixture
def keeper(site, tmp_path):
    """Somebody who may ask nothing of the journal."""
    return Subscriber(tmp_path / "keeper", site, accept=["--adopt-only"])


@pytest.fixture
def saved(site, tmp_path):
    folder = tmp_path / "saved"
    (folder / "Article_files").mkdir(parents=True)
    (folder / "Article_files" / "figure.png").write_bytes(b"\x89PNG")
    for entry in site.links:
        (folder / f"Article ({99 - entry['id']}).html").write_text(article_page(made_up_case(entry)), "utf-8")
    return folder


def test_saved_pages_give_the_same_tables_as_a_fetch_with_no_request(site, keeper, reader, saved):
    before = {file: file.stat() for file in saved.glob("*.html")}
    assert "20 of 20" in keeper.run("adopt", NAME, saved).out
    keeper.fetch()
    assert site.journal_requests == []
    assert all(file.stat().st_mtime_ns == was.st_mtime_ns for file, was in before.items())
    reader.fetch()
    assert keeper.built() == reader.built()
    assert keeper.json("verify")["ok"]
    facts = keeper.json("show", NAME)["journal"]["facts"]
    assert facts["Retrieved"].startswith("not known for 20") and facts["Licence"] == "none named for 20 cases"


def test_what_is_wrong_with_saved_pages_is_named_and_the_rest_is_never_requested(site, keeper, saved):
    (saved / "Article (99).html").write_text(abstract_page(made_up_case(site.links[0])), "utf-8")
    (saved / "Article (98).html").write_text(relaid_page(made_up_case(site.links[1])), "utf-8")
    (saved / "Article (97).html").write_text(article_page(made_up_case(made_up_links(1, 500)[0])), "utf-8")
    (saved / "Second try.html").write_text(abstract_page(made_up_case(site.links[9])), "utf-8")
    ran = keeper.run("adopt", NAME, saved, status=1)
    assert "17 of 20" in ran.out and "not in the link list" in ran.err
    assert keeper.problems() == {0: "no access", 1: "layout changed", 2: "not fetched"}
    keeper.fetch(status=3)
    assert site.journal_requests == []
    keeper.accept(NAME, "--reference", "Permission of the publisher")
    keeper.fetch()
    assert site.asked_for == [0, 1, 2]


def as_a_spreadsheet_saves_it(data):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(csv.reader(io.StringIO(data.decode())))
    return text.getvalue().encode("utf-8-sig")


@pytest.mark.parametrize(
    ("name", "resave"),
    [("jama_raw.json", bytes), ("jama_raw.csv", bytes), ("jama_raw.csv", as_a_spreadsheet_saves_it)],
)
def test_the_authors_files_are_adopted_with_the_same_digests(keeper, reader, tmp_path, name, resave):
    reader.fetch()
    file = tmp_path / name.replace("jama_raw", "ours")
    file.write_bytes(resave(reader.built()[name]))
    keeper.run("adopt", NAME, file)
    assert case_digests_in(keeper.folder(NAME)) == case_digests_in(reader.folder(NAME))
    assert all(keeper.built()[raw] == reader.built()[raw] for raw in ("jama_raw.json", "jama_raw.csv"))
    assert {case["has_image"] for case in keeper.cases()} == {None}
    assert keeper.json("adopt", NAME, file)["datasets"][0]["built"] == []


def test_pages_improve_on_the_authors_layout(keeper, reader, saved):
    reader.fetch()
    keeper.run("adopt", NAME, reader.folder(NAME) / "built/jama_raw.json")
    keeper.run("adopt", NAME, saved)
    assert keeper.built() == reader.built() and keeper.json("verify")["ok"]


def test_a_copy_that_differs_is_taken_only_with_a_repin(keeper, saved):
    keeper.run("adopt", NAME, saved)
    page = saved / "Article (92).html"
    page.write_text(page.read_text("utf-8").replace("rising", "falling"), "utf-8")
    assert "case 7: reads differently" in keeper.run("adopt", NAME, page, status=1).err
    assert "falling" not in keeper.cases()[7]["question"]
    keeper.run("adopt", NAME, page, "--repin", "Corrected")
    assert "falling" in keeper.cases()[7]["question"]
    assert keeper.events()[-1]["detail"]["reason"] == "Corrected"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("article.pdf", "%PDF-1.7", "no page of a listed article"),
        ("jama_raw.json", '[{"link": "x"}]', "not in the layout of jama_raw"),
        ("absent", None, "no file or folder"),
    ],
)
def test_something_else_is_refused(keeper, tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    assert message in keeper.run("adopt", NAME, tmp_path / name, status=2).err


def test_adopting_needs_acceptance(site, tmp_path, saved):
    Subscriber(tmp_path / "new", site, accept=None).run("adopt", NAME, saved, status=3)
    assert site.requests == []


def test_with_the_pinned_list_beside_the_pages_no_network_is_needed(site, keeper, saved):
    pin = {"path": "links.json", "sha256": hashlib.sha256(site.list_bytes).hexdigest()}
    keeper.write(f"manifests/{NAME}.toml", {"name": NAME, "files": [pin]})
    (saved / "links.json").write_text(json.dumps(site.links))
    keeper.run("adopt", NAME, saved)
    assert site.requests == []


def test_the_data_folder_itself_can_be_adopted_after_a_lost_manifest(site, reader):
    reader.fetch()
    before, folder = reader.built(), reader.folder(NAME)
    with reader.workspace() as workspace:
        workspace.store.forget(f"{NAME}@1")
    site.requests.clear()
    reader.run("adopt", NAME, folder)
    assert site.journal_requests == [] and reader.built() == before and reader.json("verify")["ok"]


def test_adopt_only_permits_no_download_of_any_other_dataset(user, server):
    server.files["a.csv"] = b"a\n1\n"
    user.run("add", "plain", server.url_of("a.csv"), "--terms", "MIT")
    user.accept("plain", "--adopt-only")
    assert "adoption only" in user.run("fetch", "plain", status=3).err
    assert server.requests == []
