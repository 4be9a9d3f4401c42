"""A copy under an open label is bound by what its source and its own files say."""

import zipfile

import pytest

from standins.physionet import checksums

ROWS = b"id,text\n1,made up\n"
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


def test_a_copy_that_was_recorded_under_its_label_alone_is_corrected(user, tmp_path, monkeypatch):
    licence = b"The PhysioNet Credentialed Health Data License\nVersion 1.5.0\n"
    user.run(
        "add", "mine", lay_out(tmp_path / "f", {"a.csv": ROWS, "LICENSE.txt": licence}), "--terms", "MIT"
    )
    with monkeypatch.context() as patch:
        patch.setattr("datamgr.workspace.evidence.in_files", lambda *_: ())
        user.run("fetch", "mine")
    assert terms_of(user, "mine") == {"MIT"}
    user.run("export", "mine", tmp_path / "out", status=3)
    assert terms_of(user, "mine") == {"MIT", "physionet-credentialed-1.5.0"}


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
