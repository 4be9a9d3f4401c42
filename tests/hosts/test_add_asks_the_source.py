"""`add` without `--terms`."""

import pytest

from standins.github import SITE

FILES = {"test.csv": b"id,question\n1,Made up?\n"}


@pytest.mark.parametrize("heeds_accept", [True, False])
def test_zenodo_states_licence_version_citation_and_parents(user, zenodo, heeds_accept):
    zenodo.heeds_accept = heeds_accept
    parents = ["https://physionet.org/content/mimic-iv-note/2.2/", "10.1000/unknown"]
    record = zenodo.publish(FILES, licences=["cc0-1.0"], version="v 2.1", derived_from=parents)
    text = user.run("add", "theirs", f"doi:10.5281/zenodo.{record.concept}").out
    assert all(words in text for words in ("states", "CC0-1.0", "Author, Made-up", "lacks 10.1000/unknown"))
    zenodo.publish({"later.csv": b"id\n"}, after=record)

    shown = user.json("show", "theirs")
    assert (shown["version"], shown["terms"], shown["restricted"]) == ("v-2.1", "CC0-1.0", True)
    assert (shown["stated"]["licence"].upper(), shown["stated"]["parents"]) == ("CC0-1.0", parents)
    assert [(work["doi"], work["year"]) for work in shown["citations"]] == [(record.doi, 2023)]
    user.accept("theirs")
    user.run("fetch", "theirs")
    assert [file["path"] for file in user.json("show", "theirs")["files"]] == ["test.csv"]


@pytest.mark.parametrize(
    "traits",
    [
        {"licences": []},
        {"licences": ["other-open"]},
        {"licences": ["cc-by-1.0"]},
        {"licences": ["cc-by-4.0", "cc-by-nc-4.0"]},
        {"licences": ["confidential-ish"]},
        {"access": "restricted"},
    ],
)
def test_what_is_not_one_known_licence_is_unstated(user, zenodo, traits):
    added = user.json("add", "theirs", zenodo.publish(FILES, **traits).doi)
    assert added["terms"] == ["unstated"]
    assert "unstated" in " ".join(added["notes"])


def test_figshares_licence_goes_by_its_address_and_the_version_is_kept(user, figshare):
    figshare.publish(FILES)
    figshare.publish(FILES, license={"name": "CC BY", "url": None})
    added = user.json("add", "first", f"https://doi.org/{figshare.DOI}.v1")
    assert (added["terms"], added["version"]) == (["CC-BY-4.0"], "1")
    added = user.json("add", "latest", figshare.PAGE.replace("//", "//an-institution."))
    assert (added["terms"], added["version"]) == (["unstated"], "2")


def test_github_is_pinned_to_the_commit_that_was_described(user, github):
    github.push(FILES)
    added = user.json("add", "theirs", f"{SITE}/blob/main/test.csv")
    assert added["terms"] == ["MIT"]
    assert "code" in added["notes"][0]
    github.push({"test.csv": b"id\n"})
    user.run("fetch", "theirs")
    assert (user.folder("theirs") / "test.csv").read_bytes() == FILES["test.csv"]
    github.licence = "NOASSERTION"
    assert user.json("add", "other", SITE)["terms"] == ["unstated"]


def test_a_hub_cards_licence_does_not_free_a_restricted_parent(user, hub):
    repo = hub.publish("org/name", FILES | {"README.md": b"---\nlicense: apache-2.0\n---\n"})
    repo.card["source_datasets"] = ["extended|mimic_iv_note"]
    added = user.json("add", "theirs", "https://huggingface.co/datasets/org/name/viewer/default/train")
    assert added["terms"] == ["Apache-2.0", "physionet-credentialed-1.5.0"]


def test_an_open_physionet_sample_notes_its_origin_and_inherits_nothing(user, physionet, zenodo):
    for version in ("1.0", "1.1"):
        physionet.publish("sample", version, FILES, credentialed=False).parents = [("mimic-iv-note", "2.2")]
    zenodo.dois["10.13026/made-up0"] = "https://physionet.org/content/sample/"
    added = user.json("add", "sample", "https://doi.org/10.13026/made-up0")
    assert (added["terms"], added["version"], added["origin"]) == (["ODC-By-1.0"], "1.1", ["mimic-iv-note"])
    assert added["citations"][0]["authors"] == ["Made-up Author"]
    user.run("fetch", "sample")
    assert not user.json("show", "sample")["restricted"]
    assert "mimic-iv-note (whose terms are not applied)" in user.run("show", "sample").out


def test_a_protected_physionet_project_is_restricted_whatever_its_licence(user, physionet):
    project = physionet.publish("reviewed", "1.0", FILES, credentialed=False)
    project.policy, project.parents = "Contributor Review", [("mimic-iv-note", "2.2")]
    added = user.json("add", "reviewed", "https://physionet.org/content/reviewed/1.0/#files")
    assert (added["needs_acceptance"], added["parents"]) == (True, ["mimic-iv-note@2.2"])
    assert user.json("show", "reviewed")["permissions"]["redistribute"]["verdict"] == "forbidden"
    assert not physionet.logins


def test_a_source_that_states_nothing_needs_terms(user, drive, server, tmp_path):
    for link in (drive.share("a.csv", b"").link, server.url_of("a.csv"), tmp_path):
        assert "--terms" in user.run("add", "theirs", link, status=2).err
    assert drive.requests == server.requests == []
    assert not (user.home / "catalog/recipes").exists()


def test_with_terms_a_link_that_needs_a_request_is_refused(user, physionet):
    for link in ("10.13026/made-up0", "https://physionet.org/content/sample/"):
        assert "--terms" in user.run("add", "theirs", link, "--terms", "MIT", status=2).err
    user.run("add", "theirs@1.1", "https://physionet.org/content/sample/", "--terms", "MIT")
    assert user.json("show", "theirs")["sources"][0]["address"] == "physionet://sample/1.1"
    assert physionet.requests == []


@pytest.mark.parametrize(
    ("link", "parent"),
    [
        ("https://physionet.org/content/mimiciv/", "mimiciv@3.1"),
        ("physionet.org/content/mimiciv/2.2/.", "mimiciv@2.2"),
        ("https://github.com/jind11/medqa/", "medqa@27b02f6"),
    ],
)
def test_a_parent_is_known_by_any_of_its_pages(user, zenodo, link, parent):
    record = zenodo.publish(FILES, derived_from=[link, "http://[no-address", ""])
    added = user.json("add", "theirs", record.doi)
    assert (added["parents"], added["origin"]) == ([parent], ["http://[no-address"])


@pytest.mark.parametrize("rest", ["", "/tree/main"])
def test_a_hub_page_with_no_owner_is_followed_to_its_present_name(user, hub, server, rest):
    hub.publish("org/name", FILES)
    link = f"https://huggingface.co/datasets/old_name{rest}"
    user.rewrite("https://huggingface.co/datasets/old_name", server.url_of("old"))
    server.redirect(f"old{rest}", f"https://huggingface.co/datasets/org/name{rest}")
    assert "no owner" in user.run("add", "theirs", link, "--terms", "MIT", status=2).err
    assert user.json("add", "theirs", link)["stated"]["by"].startswith("hf://datasets/org/name@")


def test_a_physionet_policy_that_is_not_known_is_not_taken_for_open(user, physionet):
    physionet.publish("sample", "1.0", FILES, credentialed=False).policy = "Consortium Members"
    assert user.json("add", "sample", "https://physionet.org/content/sample/1.0/")["terms"] == ["unstated"]


@pytest.mark.parametrize(
    ("name", "terms"),
    [("The 3-Clause BSD License", "BSD-3-Clause"), ("GNU General Public License version 3", "GPL-3.0")],
)
def test_physionets_software_licences_are_known(user, physionet, name, terms):
    files = FILES | {"LICENSE.txt": name.encode()}
    physionet.publish("tool", "1.0", files, credentialed=False).licence = name
    assert user.json("add", "tool", "physionet://tool/1.0")["terms"] == [terms]
    user.run("fetch", "tool")
    assert user.json("show", "tool")["permissions"]["train"]["verdict"] == "allowed"
