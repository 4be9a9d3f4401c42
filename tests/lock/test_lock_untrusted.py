import copy
import random
import tomllib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.lockfile import MOST_BYTES, parse_lock
from datamgr.errors import UsageError
from standins.hub import TOKEN
from standins.locking import QA, SITE, Lab, kinds, own_terms, sha256
from standins.physionet import TOKEN as PHYSIONET_TOKEN

CMEXAM = shipped_catalog().recipe("cmexam")
PINNED = shipped_catalog().pins_for(CMEXAM).files_at("official")["val.csv"].sha256


def made_up_lock(name="qa", version="1", url=f"{SITE}/qa.csv", digest=None, **recipe):
    entry = {"name": name, "version": version, "terms": ["MIT"], "source": "official"}
    entry |= {"source_role": "official", "source_kind": "url"}
    entry["files"] = [{"path": url.rpartition("/")[2], "bytes": len(QA), "sha256": digest or sha256(QA)}]
    sources = [{"kind": "url", "files": [{"url": url}]}]
    recipe = {"name": name, "version": version, "terms": "MIT", "sources": sources, **recipe}
    return {"format_version": 1, "datasets": [entry], "recipes": [recipe]}


def try_lock(lab, lock, status):
    lab.server.files["qa.csv"] = QA
    lab.lock_file.write_text(tomli_w.dumps(lock), encoding="utf-8")
    return lab.run("rebuild", "--lock", lab.lock_file, status=status)


def redistribution(lab, name):
    return lab.json("show", name)["permissions"]["redistribute"]["verdict"]


def assert_untouched(lab):
    assert not (lab.home / "catalog").exists()
    assert not lab.server.requests


@pytest.mark.parametrize("key", ["acceptances", "rewrite", "catalogs"])
def test_it_cannot_accept_terms_or_configure_anything(other, key):
    assert f"unknown key `{key}`" in try_lock(other, {**made_up_lock(), key: []}, 2).err
    assert_untouched(other)


def test_it_cannot_replace_a_shipped_recipe_or_its_terms(other):
    lock = made_up_lock("cmexam", CMEXAM.version)
    lock["terms"] = [own_terms(CMEXAM.terms, "allowed")]
    assert "Yours apply" in try_lock(other, lock, 3).err
    assert_untouched(other)
    assert other.workspace().dataset("cmexam").shipped


@pytest.mark.parametrize("name", ["cmexam", "CMExam"])
def test_it_cannot_bring_a_newer_version_of_a_shipped_name(other, name):
    try_lock(other, made_up_lock(name, "zzz"), 3)
    assert_untouched(other)


@pytest.mark.parametrize("disguise", [{"url": CMEXAM.official.files[1].url}, {"digest": PINNED}])
def test_a_shipped_source_or_hash_keeps_its_terms_under_another_name(other, disguise):
    try_lock(other, made_up_lock("innocent", **disguise), 3)
    assert not other.server.requests
    assert redistribution(other, "innocent") == redistribution(other, "cmexam") != "allowed"


@pytest.mark.parametrize("disguise", [{"version": "2", "url": f"{SITE}/new.csv"}, {"name": "renamed"}])
def test_it_cannot_loosen_the_user_s_own_dataset(other, disguise):
    other.run("add", "qa", f"{SITE}/qa.csv", "--terms", "confidential")
    assert "looser terms" in try_lock(other, made_up_lock(**disguise), 3).err
    assert [file.name for file in (other.home / "catalog/recipes").iterdir()] == ["qa.toml"]
    try_lock(other, made_up_lock(), 0)
    assert redistribution(other, "qa") == "forbidden"


def hide_in_listing(entry):
    entry.update(files=[], repins=[], listing={"sha256": "0" * 64, "files": 1, "bytes": 1})


def leave_out(entry):
    for key in ("files", "repins"):
        entry[key] = [one for one in entry[key] if one["path"] != "val.csv"]


@pytest.mark.parametrize(
    "change",
    [
        lambda entry: entry.pop("repins"),
        lambda entry: entry.update(source="elsewhere"),
        lambda entry: entry.update(source="huggingface"),
        hide_in_listing,
        leave_out,
    ],
)
def test_it_cannot_depart_from_the_catalog_without_a_reason(author, other, server, change):
    author.hold_cmexam()
    author.lock()
    author.edit_lock(lambda lock: change(lock["datasets"][0]))
    other.accept("cmexam")
    server.requests.clear()
    (other.home / "data").mkdir()
    for report in (other.rebuild(status=1), other.check("--allow-missing", status=1)):
        assert {kind for kind, _ in kinds(report)} == {"contradiction"}
    assert not server.requests


def test_it_cannot_move_a_mirror_off_the_commit_that_the_recipe_pins(other):
    lock = made_up_lock("cmb", shipped_catalog().recipe("cmb").version)
    del lock["recipes"]
    lock["datasets"][0] |= {"source": "huggingface", "source_role": "authors-mirror", "revision": "f" * 40}
    other.accept("cmb")
    assert "the commit ffff" in try_lock(other, lock, 1).out


def test_a_recipe_that_was_deleted_is_taken_from_the_lock_again(other):
    try_lock(other, made_up_lock(), 0)
    assert "is the one that is used" in try_lock(other, made_up_lock(evaluation_only=True), 0).err
    (other.home / "catalog/recipes/qa@1.toml").unlink()
    try_lock(other, made_up_lock(evaluation_only=True), 0)
    assert other.workspace().dataset("qa").recipe.evaluation_only


def test_a_repin_cannot_hide_what_the_catalog_pins_or_give_no_reason(author):
    author.hold_cmexam()
    author.lock()
    author.edit_lock(lambda lock: [r.update(was=r["sha256"]) for r in lock["datasets"][0]["repins"]])
    assert PINNED in [deviation["expected"] for deviation in author.check()["deviations"]]
    author.edit_lock(lambda lock: lock["datasets"][0]["repins"][0].update(reason=" \n"))
    assert "must not be blank" in author.check(status=2)["error"]["message"]


def test_it_cannot_name_a_local_folder(other, tmp_path):
    lock = made_up_lock(sources=[{"kind": "local", "folder": str(tmp_path)}])
    assert "names a local folder" in try_lock(other, lock, 2).err
    try_lock(other, made_up_lock(url=(tmp_path / "qa.csv").as_uri()), 2)
    assert_untouched(other)


@pytest.mark.parametrize("name", ["..", "../x", "/tmp/x", "a/../../x", "a\\..\\..\\x", "C:x", ""])
def test_no_name_or_path_leaves_its_folder(other, name):
    locks = [made_up_lock(name), made_up_lock(version=name), made_up_lock(), made_up_lock()]
    locks[2]["datasets"][0]["files"][0]["path"] = name
    locks[3]["terms"] = [own_terms(name)]
    for lock in locks:
        try_lock(other, lock, 2)
    assert_untouched(other)


def test_no_credential_goes_to_an_address_that_it_names(other, server):
    other.env |= {"HF_TOKEN": TOKEN, "PHYSIONET_TOKEN": PHYSIONET_TOKEN}
    try_lock(other, made_up_lock(), 0)
    sent = " ".join(str(dict(request.headers)) for request in server.requests).lower()
    assert "user-agent" in sent
    assert "authorization" not in sent
    assert "cookie" not in sent


def test_it_cannot_point_the_journal_s_cookies_at_another_site(other):
    lock = made_up_lock(journal={"site": SITE}, tables=[{"name": "links", "file": "qa.csv"}])
    assert "cookies" in try_lock(other, lock, 3).err
    assert_untouched(other)


@pytest.mark.parametrize("parent", [{"name": "qa"}, {"name": "absent"}, {"name": "cmb", "needs": ["x"]}])
def test_parents_must_be_known_locked_and_not_circular(other, parent):
    try_lock(other, made_up_lock(parents=[parent]), 2)
    assert_untouched(other)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"format_version = 3\n", "Upgrade datamgr"),
        (b"", "not a datamgr lock file"),
        (b"format_version = 1\ndatasets = []\n", "at least 1"),
        (b"<<<<<<< HEAD\n", "merge conflict"),
        (b"\xff\xfe", "UTF-8"),
        (b"a = " + b"[" * 100_000, "nested too deeply"),
        (b"a." * 100_000 + b"a = 1", "nested too deeply"),
        (b"#" * (MOST_BYTES + 1), "limit"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_lock_is_refused_with_its_cause(other, content, cause):
    other.lock_file.write_bytes(content)
    assert cause in other.run("verify", "--lock", other.lock_file, status=2).err


@given(st.data())
def test_damaged_bytes_give_a_lock_or_a_clear_error(data):
    content = tomli_w.dumps(made_up_lock()).encode()
    at = data.draw(st.integers(0, len(content)))
    damaged = content[:at] + data.draw(st.binary(max_size=6)) + content[at + data.draw(st.integers(0, 20)) :]
    try:
        outcome = parse_lock(damaged, "fuzzed").datasets[0].ref
    except UsageError as error:
        outcome = str(error)
    assert "@" in outcome or outcome.startswith("fuzzed: ")


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def test_no_altered_lock_crashes_a_command_or_writes_outside_the_home(author, server, tmp_path):
    author.write("licenses/site.toml", own_terms("site"))
    author.hold(terms="site")
    original = tomllib.loads(author.lock())
    original["recipes"][0]["builds"] = [{"name": "m", "builder": "multiple-choice", "inputs": {"rows": "qa"}}]
    values = ["", "..", "../../x", "qa", "cmb", "local", "built", "a\nb", "0" * 64, -1, 2**62, True, [], {}]
    pick = random.Random(7)
    statuses = set()
    for number in range(60):
        lock = copy.deepcopy(original)
        node, key = pick.choice([(n, k) for n, k in slots(lock) if not isinstance(n[k], dict)])
        fitting = [value for value in values if type(value) is type(node[key])]
        node[key] = pick.choice(fitting if number % 5 else values)
        lab = Lab(tmp_path / "homes" / str(number), server, author.lock_file)
        statuses.add(try_lock(lab, lock, None).status)
        statuses.add(author.run("verify", "--lock", author.lock_file, status=None).status)
    assert {0, 1, 2} <= statuses <= {0, 1, 2, 3}
    assert {path.name for path in tmp_path.iterdir()} == {"author", "homes", "datamgr.lock"}
    assert len(list((tmp_path / "homes").iterdir())) == 60
