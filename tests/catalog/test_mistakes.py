import codecs

import pytest
import tomli_w

RECIPE = "catalog/recipes/ours.toml"
MANIFEST = "catalog/manifests/ours.toml"
TERMS = "catalog/licenses/our-terms.toml"
CONFIG = "config.toml"


@pytest.fixture
def edit(user, documents, install):
    install(documents)

    def edit(path, old, new):
        text = tomli_w.dumps(documents[path])
        assert old in text
        (user.home / path).write_text(text.replace(old, new, 1), encoding="utf-8")

    return edit


@pytest.mark.parametrize(
    ("path", "old", "new", "told"),
    [
        (RECIPE, "terms =", "term =", "unknown key `term`. Did you mean 'terms'?"),
        (RECIPE, "columns =", "colums =", "`tables[1].colums`. Did you mean 'columns'?"),
        (RECIPE, "repo =", "repos =", "`sources[2].repos`. Did you mean 'repo'?"),
        (
            RECIPE,
            'kind = "url"',
            'kind = "urls"',
            "`sources[1].kind` is not a known kind. Did you mean 'url'",
        ),
        (RECIPE, 'kind = "url"', "", "`sources[1].kind` is missing"),
        (RECIPE, '"csv"', '"cvs"', "Did you mean 'csv'?"),
        (RECIPE, '"our-terms"', '"CC-BY4"', "Did you mean 'CC-BY-4.0'?"),
        (RECIPE, '"meqsum"', '"meqsun"', "Did you mean 'meqsum'?"),
        (RECIPE, '"meqsum"', '"ours"', "circle"),
        (RECIPE, 'version = "1"', "version = 1.10", "`version` must be text in quotes"),
        (RECIPE, "sheet = 1", "sheet = 0", "`tables[1].sheet`: Input should be greater than or equal to 1"),
        (RECIPE, 'x = "y"', "x = 1.5", "`builds[1].settings.x` must be text in quotes"),
        (RECIPE, 'path = "a.csv"', 'path = "../a.csv"', "`sources[1].files[1].path`: must be a relative"),
        (RECIPE, '/a.csv", path = "a.csv"', '/"', "`sources[1].files[1]`: its address does not end in"),
        (RECIPE, '"http://', '"file://', "must be an http"),
        (RECIPE, 'name = "ours"', 'name = "../ours"', "`name`: use letters"),
        (RECIPE, 'name = "ours"', "name = ours", "line 2"),
        (RECIPE, '"authors-mirror"', '"official"', "exactly one"),
        (RECIPE, 'name = "b"', 'name = "A"', "more than once"),
        (RECIPE, 'name = "ours"', "name = “ours”", "line 2, column 8"),
        (RECIPE, '"a.csv" }', '"a.csv" }, { url = "http://127.0.0.1/b", path = "a.csv/b" }', "and a folder"),
        (MANIFEST, "0" * 64, "0" * 32, "`files[1].sha256`: a SHA-256 has 64"),
        (MANIFEST, '"a.csv"', '"A.cvs"', "`files[1].path` is no file of the recipe. Did you mean 'a.csv'?"),
        (MANIFEST, '"official"', '"offical"', "Did you mean 'official'?"),
        (MANIFEST, "= 1\n", f'= 1\nlistings = [{{ source = "hb", sha256 = "{"0" * 64}" }}]\n', "mean 'hub'?"),
        (MANIFEST, 'name = "a"', 'name = "aa"', "`tables[1].name` is no table of the recipe"),
        (MANIFEST, 'name = "ours"', 'name = "ours"\nversion = "2"', "Did you mean 'ours@1'?"),
        (TERMS, '"allowed"', '"alowed"', "Did you mean 'allowed'?"),
        (TERMS, "online-service", "online_service", "Did you mean 'online-service'?"),
        (CONFIG, "connections = 2", "conections = 2", "`network.conections`. Did you mean 'connections'?"),
        (CONFIG, "commercial = false", 'commercial = "no"', "`policy.commercial` must be true or false"),
        (CONFIG, '"catalog"', '"~nobody-at-all/x"', "is not a folder"),
        (CONFIG, "https://example", "https://me:secret@example", "a key of `rewrite`: must not hold a user"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_names_the_file_and_the_key_and_the_nearest_spelling(user, edit, path, old, new, told):
    edit(path, old, new)
    message = user.run("show", "ours", status=2).err
    assert str(user.home / path) in message
    assert told in message
    assert "secret" not in message


@pytest.mark.parametrize("path", [RECIPE, MANIFEST, TERMS, CONFIG])
def test_a_newer_format_is_refused_before_its_unknown_keys(user, edit, path):
    edit(path, "format_version = 1", "format_version = 2\nnovelty = true")
    message = user.run("show", "ours", status=2).err
    assert "Upgrade datamgr" in message
    assert "novelty" not in message


@pytest.mark.parametrize(
    "content",
    [b"name = ", b"", "name = 'x'".encode("utf-16"), b"a = " + b"[" * 5000, b"a = " + b"9" * 5000, None],
    ids=["cut", "empty", "utf-16", "deep", "long number", "a folder"],
)
def test_one_broken_recipe_takes_down_only_itself(user, documents, install, content):
    install(documents)
    broken = user.home / "catalog/recipes/broken.toml"
    broken.mkdir() if content is None else broken.write_bytes(content)
    listed = user.run("list", "--json")
    assert {"ours", "pubmedqa"} <= {dataset["name"] for dataset in listed.json["datasets"]}
    assert str(broken) in listed.err
    user.run("show", "ours")
    assert str(broken) in user.run("show", "broken", status=2).err


@pytest.mark.parametrize("path", [MANIFEST, TERMS])
def test_broken_pins_or_terms_are_not_passed_over_whatever_their_file_is_called(user, edit, path):
    edit(path, "format_version", "formatversion")
    renamed = (user.home / path).rename((user.home / path).with_name("draft.toml"))
    assert f"{renamed}: unknown key" in user.run("show", "ours", status=2).err


def test_a_dataset_in_a_file_that_was_not_read_is_pointed_to(user, edit):
    edit(RECIPE, "terms =", "term =")
    (user.home / MANIFEST).unlink()
    (user.home / RECIPE).rename(user.home / "catalog/recipes/draft.toml")
    assert "draft.toml was not read" in user.run("show", "ours", status=2).err


def test_the_other_spelling_of_the_licenses_folder_is_pointed_out(user, edit):
    (user.home / "catalog/licenses").rename(user.home / "catalog/licences")
    assert "licences was not read" in user.run("show", "ours", status=2).err
    assert "Name the folder `licenses`" in user.run("list").err


def test_a_catalog_that_is_named_twice_is_read_once(user, documents, install):
    install(documents)
    user.configure(catalogs=["catalog", str(user.home / "catalog" / "recipes" / "..")])
    assert user.json("list")["problems"] == []


def test_two_files_may_not_define_one_dataset(user, documents, install):
    install(documents | {"catalog/recipes/copy.toml": documents[RECIPE]})
    assert "already defined" in user.run("show", "ours", status=2).err


def test_files_as_windows_saves_them_mean_the_same(user, documents, install):
    install(documents)
    clean = user.json("show", "ours")
    for path in documents:
        text = (user.home / path).read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        text = (
            text.replace(b'"allowed"', b'"Allowed"').replace(b'"csv"', b'"CSV"').replace(b'"url"', b'"URL"')
        )
        (user.home / path).write_bytes(codecs.BOM_UTF8 + b"# Saved in Notepad\r\n" + text)
    (user.home / "catalog/recipes/._ours.toml").write_bytes(b"\0\5\x16\7")
    assert user.json("show", "OURS") == clean
    assert user.json("list")["problems"] == []


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["pubmedqa", "{url}", "--terms", "MIT"], "already in the catalog"),
        (["pubmedqa@", "{url}", "--terms", "MIT"], "already in the catalog"),
        (["my data", "{url}", "--terms", "MIT"], "use letters"),
        (["new", "{url}", "--terms", "apache2"], "Did you mean 'Apache-2.0'?"),
        (["new", "{url}", "--terms", "MIT", "--sha256", "abc"], "64 hexadecimal"),
        (["new", "{url}", "{url}2", "--terms", "MIT", "--sha256", "a" * 64], "once for each file"),
        (["new", "{url}", "--terms", "MIT", "--parent", "mimic-iv-notes"], "Did you mean 'mimic-iv-note'?"),
        (["new", "s3://bucket/a.csv", "--terms", "MIT"], "is not a source"),
        (["new", "physionet://slug/latest", "--terms", "MIT"], "version"),
    ],
)
def test_a_bad_add_writes_nothing(user, arguments, told):
    typed = [argument.format(url="https://example.org/a.csv") for argument in arguments]
    assert told in user.run("add", *typed, status=2).err
    assert not (user.home / "catalog").exists()


def test_add_writes_a_recipe_and_nothing_else(user, server):
    addresses = [server.url_of(f"{split}/data.csv") for split in ("train", "test")]
    user.run("add", "new", *addresses, "hf://datasets/org/repo", "--terms", "mit")
    assert [source["id"] for source in user.json("show", "new")["sources"]] == ["official", "huggingface"]
    assert {file.name for file in user.home.rglob("*") if file.is_file()} == {"config.toml", "new.toml"}
    assert server.requests == []
