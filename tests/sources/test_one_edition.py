"""A copy is one whole edition of the right thing."""

import pytest

OLD = {"a.csv": b"x\n1\n", "b.csv": b"y\n1\n"}
NEW = {"a.csv": b"x\n2\n", "b.csv": b"y\n2\n"}


def lay_out(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root


@pytest.fixture
def newer(user, physionet, projects):
    """The files of version 2.0, for a user whose recipe is for 1.0."""
    physionet.publish("open", "1.0", OLD, credentialed=False)
    user.run("add", "mine", "physionet://open/1.0", "--terms", "ODC-By-1.0")
    return physionet.publish("open", "2.0", {**NEW, "c.csv": b"z\n"}, credentialed=False).files


@pytest.mark.parametrize("place", ["physionet.org/files/open/2.0", "open-2.0", "2.0", "files/another/1.0"])
def test_a_folder_whose_path_names_another_edition_is_not_adopted(user, newer, tmp_path, place):
    lay_out(tmp_path / "copy" / place, newer)
    assert "is not open 1.0" in user.run("adopt", "mine", tmp_path / "copy", status=2).err
    assert user.json("show", "mine")["state"] == "not held"
    user.run("adopt", "mine", tmp_path / "copy", "--repin", "The folder is misnamed")


def test_a_folder_with_none_of_the_recipes_tables_is_not_adopted(user, projects, tmp_path):
    user.accept("mimiciii")
    folder = lay_out(tmp_path / "copy", projects["archehr-qa"].files)
    assert "lists none of" in user.run("adopt", "mimiciii", folder, status=2).err
    user.run("adopt", "mimiciii", lay_out(tmp_path / "right", projects["mimiciii"].files))
    assert len(user.json("show", "mimiciii")["tables"]) == 26


def test_a_refresh_finds_that_a_nameless_folder_is_another_edition(user, physionet, newer, tmp_path):
    folder = lay_out(tmp_path / "copy", newer)
    assert "is not open 1.0" in user.run("adopt", "mine", folder, status=2).err
    project = physionet.projects.pop(("open", "1.0"))
    assert "Nothing shows" in user.run("adopt", "mine", folder, status=2).err
    physionet.projects["open", "1.0"] = project
    user.run("adopt", "mine", folder, "--repin", "It looks right")
    for flags in (["--refresh"], []):
        assert "another version or project" in user.run("fetch", "mine", *flags, status=1).err
        user.run("verify", "mine", status=1)
    assert not any(path.endswith(".csv") for path in physionet.downloads)


def test_a_refresh_passes_the_right_folder(user, physionet, newer, tmp_path):
    user.run("adopt", "mine", lay_out(tmp_path / "copy", physionet.projects["open", "1.0"].files))
    user.run("fetch", "mine", "--refresh")
    user.run("verify", "mine")


@pytest.fixture
def changed_upstream(user, server):
    server.files |= OLD
    user.run("add", "mine", *map(server.url_of, OLD), "--terms", "MIT")
    user.run("fetch", "mine")
    server.files |= NEW
    (user.folder("mine") / "a.csv").unlink()


def held(user):
    return {file.name: file.read_bytes() for file in user.folder("mine").iterdir()}


def test_a_repin_of_one_lost_file_brings_the_others_to_its_edition(user, changed_upstream):
    user.run("fetch", "mine", "--repin", "Changed upstream")
    assert held(user) == NEW


def test_a_plain_fetch_does_not_call_a_half_done_repin_whole(user, server, changed_upstream):
    server.fail("b.csv", 404, times=None)
    user.run("fetch", "mine", "--repin", "Changed upstream", status=5)
    server.faults.clear()
    user.run("fetch", "mine", status=1)
    user.run("verify", "mine", status=1)
    user.run("fetch", "mine", "--repin", "Changed upstream")
    assert held(user) == NEW
    user.run("verify", "mine")


def test_a_hub_that_answers_a_pinned_commit_with_another_is_not_believed(user, hub):
    pinned = hub.publish("org/set", OLD).commit
    other = hub.publish("org/set", NEW).commit
    hub.before = lambda request: setattr(request, "target", request.target.replace(pinned, other))
    user.run("add", "mine", f"hf://datasets/org/set@{pinned}", "--terms", "MIT")
    assert f"answered with {other!r}" in user.run("fetch", "mine", status=5).err
    assert user.json("show", "mine")["state"] == "not held"


def test_an_embargo_stops_a_fetch_that_the_server_would_serve(user, physionet, projects):
    projects["archehr-qa"].closed = "embargo"
    user.accept("archehr-qa")
    assert "until March 3, 2031" in user.run("fetch", "archehr-qa", status=4).err
    assert not physionet.downloads
