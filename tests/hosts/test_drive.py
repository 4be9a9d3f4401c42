import hashlib

import pytest

from standins.drive import Item

DATA = b"id,question\n1,Made up?\n"


def add(user, *items, terms="MIT", name="theirs"):
    user.run("add", name, *(getattr(item, "link", item) for item in items), "--terms", terms)


def paths(user):
    return sorted(file["path"] for file in user.json("show", "theirs")["files"])


@pytest.mark.parametrize(
    "form",
    [
        "https://drive.google.com/file/u/0/d/{}/edit",
        "https://drive.google.com/open?id={}",
        "https://docs.google.com/uc?export=download&id={}",
        "https://drive.usercontent.google.com/download?id={}&export=download&confirm=t",
    ],
)
def test_every_form_of_link_gives_the_named_file(user, drive, form):
    add(user, form.format(drive.share("preguntas ñ.csv", DATA, large=True).id))
    user.run("fetch", "theirs")
    assert paths(user) == ["preguntas ñ.csv"]


def test_a_resource_key_a_sheet_and_two_files_of_one_name(user, drive):
    old = drive.share("a.csv", DATA, large=True, resource_key="0-key")
    sheet = f"https://docs.google.com/spreadsheets/d/{drive.share('s', DATA).id}/export?format=csv"
    add(user, old, drive.share("../A.csv", DATA + b"2,Too?\n"), sheet)
    user.run("fetch", "theirs")
    assert paths(user) == ["A (2).csv", "a.csv", "s.csv"]


@pytest.mark.parametrize(
    ("refusal", "status", "words"),
    [("quota", 5, "quota"), ("disabled", 4, "disabled"), ("private", 4, "private")],
)
def test_a_refusal_is_named_and_not_worked_round(user, drive, refusal, status, words):
    item = drive.share("a.csv", DATA, large=True, refusal=refusal)
    add(user, item)
    text = user.run("fetch", "theirs", status=status).text
    assert words in text
    assert item.id not in text
    assert len(drive.requests) <= 2
    assert not drive.asked("accounts.google.com")


def test_a_quota_page_in_mid_download_keeps_what_had_arrived(user, drive, server):
    item = drive.share("a.bin", bytes(range(256)) * 200)
    sources = [{"kind": "url", "files": [{"url": item.link, "path": "a.bin"}]}]
    user.write("recipes/theirs.toml", {"name": "theirs", "terms": "MIT", "sources": sources})
    server.cut(None, 40_000)
    drive.before = lambda request: setattr(item, "refusal", "quota" if server.requests else None)
    assert "quota" in user.run("fetch", "theirs", status=5).err
    drive.before = item.refusal = None
    user.run("fetch", "theirs")
    assert server.requests[-1].status == 206


@pytest.mark.parametrize("content", [DATA, {"a.csv": DATA}])
def test_the_id_of_restricted_data_is_in_its_recipe_alone(user, other, drive, content, tmp_path):
    item = drive.share("a.csv", content)
    add(user, item, terms="confidential")
    user.accept("theirs")
    said = user.run("fetch", "theirs").text
    user.run("lock", "theirs", "-o", lock := tmp_path / "datamgr.lock")
    user.run("audit", "export", tmp_path / "audit", status=None)
    said += lock.read_text() + (tmp_path / "audit/data/audit.json").read_text()
    said += "".join(
        user.run(*command, "--json").text for command in (["show", "theirs"], ["log"], ["outdated"])
    )
    with user.workspace() as workspace:
        said += str(workspace.store.db.query("SELECT json FROM records"))
    assert [one for one in drive.items if one in said] == []

    other.run("rebuild", "--lock", lock, status=None)
    other.accept("theirs")
    assert "adopt" in other.run("rebuild", "--lock", lock, status=1).text
    other.run("adopt", "theirs", user.folder("theirs"))
    other.run("rebuild", "--lock", lock)


def test_an_id_tells_one_source_from_another(user, other, drive, tmp_path):
    secret, public = drive.share("a.csv", DATA), drive.share("a.csv", DATA + b"2,Too?\n")
    add(other, secret, terms="confidential", name="ours")
    for item, status in ((public, 0), (secret, 3)):
        add(user, f"https://drive.google.com/uc?id={item.id}", name=f"set{status}")
        user.run("fetch", f"set{status}")
        user.run("lock", f"set{status}", "-o", lock := tmp_path / f"{status}.lock")
        other.run("rebuild", "--lock", lock, status=status)


def test_a_hash_given_for_a_link_is_held_to(user, drive):
    link = drive.share("a.csv", DATA).link
    user.run("add", "wrong", link, "--terms", "MIT", "--sha256", "0" * 64)
    user.run("fetch", "wrong", status=1)
    user.run("add", "right", link, "--terms", "MIT", "--sha256", hashlib.sha256(DATA).hexdigest().upper())
    user.run("fetch", "right")


def test_a_folder_that_holds_itself_or_an_odd_name_is_read_once(user, drive):
    folder = drive.share("all", {"a.csv": DATA})
    folder.children += [Item(folder.id, "again", []), drive.share("../../b.csv", DATA)]
    add(user, folder)
    user.run("fetch", "theirs")
    assert paths(user) == ["_.._b.csv", "a.csv"]


def test_an_id_stays_masked_in_the_address_that_a_rewrite_or_a_redirect_makes(user, drive, server):
    item = drive.share("s", DATA)
    add(user, f"https://docs.google.com/spreadsheets/d/{item.id}/export?format=csv", terms="unstated")
    said = user.run("fetch", "theirs").text + user.run("show", "theirs", "--json").text
    user.rewrite("https://docs.google.com/spreadsheets/", f"{server.url}/sheets/")
    said += user.run("fetch", "theirs", "--refresh", status=5).text
    server.redirect(f"sheets/d/{item.id}/export", "mailto:nobody")
    said += user.run("fetch", "theirs", "--refresh", status=5).text + user.run("log", "--json").text
    assert "rewritten to" in said
    assert "not a web address" in said
    assert item.id not in said


@pytest.mark.parametrize(("refusal", "status"), [("quota", 5), ("private", 4)])
def test_outdated_names_a_refusal_of_restricted_data(user, drive, refusal, status):
    item = drive.share("a.csv", DATA, refusal=refusal)
    add(user, item, terms="unstated")
    text = user.run("outdated", "theirs", status=status).text
    assert refusal in text
    assert item.id not in text


def test_a_quota_page_does_not_pass_for_an_empty_subfolder(user, drive, server):
    link = '<a href="https://drive.google.com/{}">{}</a>'.format
    pages = {
        "top": link(f"file/d/{drive.share('a.csv', DATA).id}/view", "a.csv")
        + link("drive/folders/sub", "more"),
        "sub": '<title>Google Drive - Quota exceeded</title><p class="uc-error-caption">Sorry</p>',
    }
    for name, page in pages.items():
        server.files[name] = page.encode()
        user.rewrite(f"https://drive.google.com/embeddedfolderview?id={name}", server.url_of(name))
    add(user, "https://drive.google.com/drive/folders/top")
    assert "quota" in user.run("fetch", "theirs", status=5).err
