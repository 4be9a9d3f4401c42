"""A copy under an open label is bound by what its source and its own files say."""

import gzip
import io
import re
import tarfile
import zipfile

import pytest

import datamgr
from datamgr.catalog.terms import CREDENTIALED
from datamgr.terms import licences
from datamgr.workspace import Workspace
from standins.physionet import checksums

ROWS = b"id,text\n1,made up\n"
TITLE = b"The PhysioNet Credentialed Health Data License\nVersion 1.5.0\n"
TIERS = {
    "Restricted Access": ("PhysioNet Restricted Health Data License 1.5.0", "physionet-restricted-1.5.0"),
    "Credentialed Access": (
        "PhysioNet Credentialed Health Data License 1.5.0",
        "physionet-credentialed-1.5.0",
    ),
    "Contributor Review": ("Creative Commons Zero 1.0 Universal", "physionet-contributor-review-1.5.0"),
}


@pytest.fixture(params=TIERS)
def protected(request, physionet, projects):
    licence, terms = TIERS[request.param]
    files = {"note/a.csv": ROWS, "LICENSE.txt": f"The {licence}\r\nMade-up terms.\r\n".encode()}
    project = physionet.publish("other", "1.0", files)
    project.policy, project.licence, project.terms = request.param, licence, terms
    return project


def lay_out(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root


def terms_of(user, name):
    grounds = user.json("check", name, "--use", "redistribute", status=None)["datasets"][0]["grounds"]
    return {ground["terms"] for ground in grounds}


def assert_never_exported(user, tmp_path, terms):
    user.accept("mine")
    assert terms in user.run("export", "mine", tmp_path / "out", status=3).err
    assert not (tmp_path / "out").exists()


def test_the_badge_is_read_and_accepted_before_any_download(user, physionet, protected, tmp_path):
    user.run("add", "mine", "physionet://other/1.0", "--terms", "CC-BY-4.0")
    assert protected.terms in user.run("fetch", "mine", status=3).err
    assert not physionet.downloads and not physionet.logins
    assert protected.terms in terms_of(user, "mine")
    user.accept("mine")
    assert f"CC-BY-4.0 and {protected.terms} all apply" in user.run("fetch", "mine").err
    user.run("verify")
    assert_never_exported(user, tmp_path, protected.terms)


def test_what_was_found_of_one_source_does_not_bind_another_of_its_name(user, protected, server):
    user.run("add", "mine", "physionet://other/1.0", "--terms", "MIT")
    user.run("fetch", "mine", status=3)
    (recipe,) = (user.home / "catalog/recipes").iterdir()
    source = {"kind": "url", "files": [{"url": server.url_of("a.csv")}]}
    user.write(
        f"recipes/{recipe.name}", {"name": "mine", "version": "1.0", "terms": "MIT", "sources": [source]}
    )
    assert terms_of(user, "mine") == {"MIT"}


def test_an_adopted_project_keeps_its_tier(user, protected, tmp_path):
    folder = lay_out(tmp_path / "physionet.org/files/other/1.0", protected.files)
    user.run("add", "mine", "physionet://other/1.0", "--terms", "CC-BY-4.0")
    assert "datamgr accept mine@1.0" in user.run("adopt", "mine", folder).err
    user.run("path", "mine", status=3)
    assert_never_exported(user, tmp_path, protected.terms)


def test_an_adoption_says_so_where_the_tier_could_not_be_asked(user, physionet, projects, tmp_path):
    files = {"a.csv": ROWS}
    folder = lay_out(tmp_path / "1.0", {**files, "SHA256SUMS.txt": checksums(files)})
    user.run("add", "mine", "physionet://unheard-of/1.0", "--terms", "CC-BY-4.0")
    assert "could not be asked" in user.run("adopt", "mine", folder).err


@pytest.mark.parametrize("protected", ["Restricted Access", "Credentialed Access"], indirect=True)
@pytest.mark.parametrize("given", ["", "files/other/1.0/note", "files/other/1.0/note/a.csv", "other.zip"])
def test_the_licence_is_recognised_in_any_local_source(user, protected, tmp_path, given):
    lay_out(tmp_path / "wget/files/other/1.0", protected.files)
    with zipfile.ZipFile(tmp_path / "wget/other.zip", "w") as archive:
        for path, content in protected.files.items() if given == "other.zip" else ():
            archive.writestr(f"other-1.0/{path}", content)
    user.run("add", "mine", tmp_path / "wget" / given, "--terms", "CC-BY-4.0")
    user.run("fetch", "mine", *([] if given else ["--include", "a.csv"]))
    assert_never_exported(user, tmp_path, protected.terms)


@pytest.mark.parametrize("project", ["3.1", "other-project-1.0.0"])
def test_a_folder_named_by_version_binds_its_parts_without_a_list_of_hashes(user, tmp_path, project):
    folder = lay_out(tmp_path / project, {"hosp/a.csv": ROWS, "LICENSE.txt": TITLE})
    user.run("add", "mine", folder / "hosp", "--terms", "MIT")
    assert "lies below" not in user.run("fetch", "mine").err
    assert_never_exported(user, tmp_path, CREDENTIALED)


@pytest.mark.parametrize("above", ["a licence", "wget's folders"])
def test_a_place_among_physionets_files_binds_until_the_user_says_otherwise(user, tmp_path, above):
    if above == "a licence":
        folder = lay_out(tmp_path / "downloads", {"my/own/a.csv": ROWS, "LICENSE.txt": TITLE}) / "my/own"
    else:
        folder = lay_out(tmp_path / "physionet.org/files/unheard-of/1.0/note", {"a.csv": ROWS})
    user.run("add", "mine", folder, "--terms", "MIT")
    assert CREDENTIALED in user.run("fetch", "mine").err
    user.run("verify")
    sign = re.search(r"allow\s+(\w{64})", user.run("export", "mine", tmp_path / "out", status=3).err)[1]
    user.run("false-alarm", "allow", sign, "--reason", "I made these rows")
    user.run("export", "mine", tmp_path / "out")
    user.run("audit", "export", tmp_path / "audit")
    assert "terms-set-aside" in (tmp_path / "audit/data/audit.json").read_text()


def test_wgets_folders_bind_until_the_project_says_that_it_is_open(user, physionet, projects, tmp_path):
    files = {"a.csv": ROWS}
    folder = lay_out(
        tmp_path / "physionet.org/files/other/1.0", {**files, "SHA256SUMS.txt": checksums(files)}
    )
    user.run("add", "mine", "physionet://other/1.0", "--terms", "CC-BY-4.0")
    user.run("adopt", "mine", folder)
    assert CREDENTIALED in terms_of(user, "mine")
    physionet.publish("other", "1.0", files, credentialed=False)
    user.run("fetch", "mine", "--refresh")
    assert CREDENTIALED not in terms_of(user, "mine")


def hold_as_the_first_release_did(user, folder, terms):
    user.run("add", "mine", folder, "--terms", terms)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("datamgr.terms.evidence.in_files", lambda *_: ())
        user.run("fetch", "mine")
    with Workspace() as workspace:
        assert len(workspace.dataset("mine").lineage) == 1
        workspace.store.examined.delete("mine@1")


@pytest.mark.parametrize("first", ["check", "path", "scan", "export", "load"])
def test_a_copy_that_was_recorded_under_its_label_alone_is_corrected_by_any_command(user, tmp_path, first):
    note = b"id,text\n1,The made-up patient slipped on a made-up banana\n2,and went home on a made-up bus\n"
    hold_as_the_first_release_did(user, lay_out(tmp_path / "f", {"a.csv": note, "LICENSE.txt": TITLE}), "MIT")
    if first == "load":
        with pytest.raises(datamgr.RefusedError):
            datamgr.load("mine", use="online-service")
    elif first == "scan":
        user.run("scan", lay_out(tmp_path / "p", {"b.csv": note}), "--allow-empty", status=1)
    else:
        user.run(
            first, "mine", *([tmp_path / "out"] if first == "export" else ["--use", "redistribute"]), status=3
        )
    assert terms_of(user, "mine") == {"MIT", CREDENTIALED}


def test_an_earlier_copy_with_a_restricted_label_is_bound_and_still_read(user, tmp_path):
    folder = lay_out(tmp_path / "f", {"a.csv": ROWS, "LICENSE.txt": TITLE})
    hold_as_the_first_release_did(user, folder, "confidential")
    for command in ("path", "verify", "fetch", "path"):
        user.run(command, "mine")
    assert terms_of(user, "mine") == {"confidential", CREDENTIALED}


def test_an_earlier_copy_is_bound_by_the_agreement_that_was_kept(user, tmp_path):
    hold_as_the_first_release_did(user, lay_out(tmp_path / "f", {"a.csv": ROWS}), "CC0-1.0")
    with Workspace() as workspace:
        text = b"PhysioNet Contributor Review Health Data Use Agreement 1.5.0\n1. Made up.\n"
        licences.record(workspace, workspace.dataset("mine"), "agreement", "agreement", None, text)
        workspace.store.examined.delete("mine@1")
    assert_never_exported(user, tmp_path, "physionet-contributor-review-1.5.0")


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return packed.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for path, content in files.items():
            (entry := tarfile.TarInfo(path)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


FILLER = b"MIT License\n" + b"Made-up words about the code.\n" * 50
LICENCE_FILES = {
    "UTF-16": ({"LICENSE.txt": TITLE.decode().encode("utf-16")}, CREDENTIALED),
    "gzip": ({"LICENSE.txt.gz": gzip.compress(TITLE)}, CREDENTIALED),
    "tar": ({"p.tgz": tarred({"p/a.csv": ROWS, "p/LICENSE.txt": TITLE})}, CREDENTIALED),
    "zip in a zip": ({"p.zip": zipped({"q.zip": zipped({"LICENSE.txt": TITLE})})}, CREDENTIALED),
    "after many zips": (
        {f"{n}.zip": zipped({"a": "b"}) for n in range(201)} | {"z/LICENSE": TITLE},
        CREDENTIALED,
    ),
    "renamed": ({"MIMIC_LICENSE.txt": TITLE}, CREDENTIALED),
    "saved twice": ({"LICENSE(1).txt": TITLE}, CREDENTIALED),
    "in a folder": ({"LICENSES/physionet.txt": TITLE}, CREDENTIALED),
    "second in its file": ({"LICENSE": FILLER + TITLE}, CREDENTIALED),
    "a page": ({"LICENSE.html": b"<meta>" * 300 + b"<h1>" + TITLE}, CREDENTIALED),
    "Markdown": ({"LICENSE.md": b"# PhysioNet **Credentialed** Health Data License"}, CREDENTIALED),
    "a short name": ({"LICENSE": b"The data is under CC BY-NC-ND 4.0."}, "CC-BY-NC-ND-4.0"),
    "an address": ({"LICENSE": b"See https://creativecommons.org/licenses/by-sa/4.0/"}, "CC-BY-SA-4.0"),
    "only mentioned": ({"LICENSE": FILLER + b"Other data needs " + TITLE}, "MIT"),
    "data about licences": ({"drug_license.csv": b"name\n" + TITLE}, "MIT"),
}


@pytest.mark.parametrize("case", LICENCE_FILES)
def test_a_licence_binds_however_it_is_named_or_packed(user, tmp_path, case):
    files, terms = LICENCE_FILES[case]
    user.run("add", "mine", lay_out(tmp_path / "f", {"a.csv": ROWS, **files}), "--terms", "MIT")
    user.run("fetch", "mine")
    assert terms_of(user, "mine") == {"MIT", terms}


def test_links_into_a_project_bring_its_licence(user, tmp_path):
    project = lay_out(tmp_path / "1.0", {"note/a.csv": ROWS, "LICENSE.txt": TITLE, "SHA256SUMS.txt": b""})
    (tmp_path / "f").mkdir()
    (tmp_path / "f/a.csv").symlink_to(project / "note/a.csv")
    user.run("add", "mine", tmp_path / "f", "--terms", "MIT")
    user.run("fetch", "mine")
    assert_never_exported(user, tmp_path, CREDENTIALED)


def test_a_part_of_a_shipped_project_is_known_by_the_folders_that_wget_made(user, tmp_path):
    folder = lay_out(tmp_path / "physionet.org/files/mimic-iv-note/2.1/note", {"a.csv": ROWS})
    user.run("add", "mine", folder, "--terms", "MIT")
    user.run("fetch", "mine")
    assert_never_exported(user, tmp_path, CREDENTIALED)


@pytest.mark.parametrize(
    ("label", "card", "bound"),
    [
        ("CC0-1.0", "cc-by-sa-4.0", "CC-BY-SA-4.0"),
        ("CC-BY-4.0", "cc-by-sa-3.0", "CC-BY-SA-4.0"),
        ("MIT", "cc-by-nc-4.0", "CC-BY-NC-4.0"),
        ("MIT", "a-licence-of-their-own", "unstated"),
        ("MIT", "cc0-1.0", None),
        ("MIT", "bsd-3-clause", None),
        ("MIT", "other", None),
        ("CC-BY-NC-SA-4.0", "cc-by-4.0", None),
    ],
)
def test_a_declared_licence_binds_where_it_asks_more_than_the_label(user, hub, label, card, bound):
    hub.publish("org/set", {"a.csv": ROWS}).card["license"] = card
    user.run("add", "mine", "hf://datasets/org/set", "--terms", label)
    told = user.run("fetch", "mine").err
    assert terms_of(user, "mine") == {label, bound or label}
    assert (f"{label} and {bound} all apply" in told) == bool(bound)


def test_a_creative_commons_text_in_the_folder_binds_and_goes_with_an_export(user, tmp_path):
    files = {"a.csv": ROWS, "LICENSE": b"Attribution-NonCommercial-ShareAlike 4.0 International\n\nMade up."}
    user.run("add", "mine", lay_out(tmp_path / "f", files), "--terms", "CC0-1.0")
    user.run("fetch", "mine")
    user.run("check", "mine", "--use", "commercial", status=3)
    user.run("export", "mine", tmp_path / "out")
    assert "CC-BY-NC-SA-4.0" in next((tmp_path / "out").rglob("provenance.json")).read_text()


def test_the_rule_on_derived_models_is_a_condition_of_training(user):
    assert "only on PhysioNet" in user.run("check", "mimic-iv-note", "--use", "train").out
