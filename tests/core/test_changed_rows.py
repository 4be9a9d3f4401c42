"""Which rows differ between two versions, or between a held file and its source's."""

from support import flip_byte

NEXT = b"id,text\n2,BETA\n3,gamma\n5,epsilon\n"


def counts(table):
    return [table[key] for key in ("same", "changed", "only_official", "only_mirror")]


def two(user, publish, old, new):
    publish("cases@1", old)
    publish("cases@2", new)
    user.run("fetch", "cases@1", "cases@2")


def test_two_versions_are_compared_where_they_lie(user, server, publish, files, tmp_path):
    two(user, publish, files, files | {"train.csv": NEXT})
    server.requests.clear()
    tables = {t["name"]: t for t in user.json("diff", "cases@1", "cases@2", status=1)["tables"]}
    assert (counts(tables["train"]), counts(tables["test"])) == ([1, 1, 1, 1], [1, 0, 0, 0])
    said = user.run("diff", "cases@1", "cases@2", status=1).out
    for words in ("Changed: row 2 (now 1)", "Only in cases@1: row 1", "Only in cases@2: row 3"):
        assert words in said
    assert "mirror" not in said and "beta" not in said.lower() and server.requests == []
    assert "1 changed" in user.events("cases@2")[-1]["summary"]
    user.run("verify")
    assert not user.json("audit", "export", tmp_path / "audit")["findings"]


def test_another_format_name_and_order_are_no_change(user, publish):
    two(user, publish, {"v1.csv": b"id,a\n1,x\n2,y\n"}, {"v2.jsonl": b'{"id":2,"a":"y"}\n{"id":1,"a":"x"}\n'})
    assert counts(user.json("diff", "cases@1", "cases@2")["tables"][0]) == [2, 0, 0, 0]


def test_an_added_column_is_a_difference(user, publish):
    two(user, publish, {"a.csv": b"id,a\n1,x\n"}, {"a.csv": b"id,a,b\n1,x,y\n"})
    assert "cases@2 adds 1 column" in user.run("diff", "cases@1", "cases@2", status=1).out
    assert "cases@1 lacks 1 column" in user.run("diff", "cases@2", "cases@1", status=1).out


def test_a_file_that_holds_no_table_is_compared_by_its_hash(user, publish, files):
    two(user, publish, files | {"scan.bin": b"\0\1"}, files | {"scan.bin": b"\0\2"})
    assert user.json("diff", "cases@1", "cases@2", status=1)["other_files"] == 1


def test_what_cannot_be_compared_never_agrees(user, publish, files):
    two(user, publish, files, files)
    user.run("diff", "cases@1", "cases@2")
    flip_byte(user.folder("cases@2") / "train.csv", 10)
    assert "could not be compared" in user.run("diff", "cases@1", "cases@2", status=1).out
    assert "Both names mean" in user.run("diff", "cases", "cases@2", status=2).err
    user.run("remove", "cases@1", "--yes")
    assert "datamgr fetch cases@1" in user.run("diff", "cases@1", "cases@2", status=1).err


def test_a_refresh_says_which_rows_changed_before_and_when_they_are_taken(user, server, held, files):
    server.files["cases/train.csv"] = NEXT
    (table,) = user.json("fetch", "cases", "--refresh", status=1)["datasets"][0]["changes"]
    assert (table["name"], counts(table)) == ("train", [1, 1, 1, 1])
    assert (held / "train.csv").read_bytes() == files["train.csv"]
    for more, status in (([], 1), (["--repin", "Corrected"], 0)):
        said = user.run("fetch", "cases", "--refresh", *more, status=status).text
        assert "Changed: row 2 (now 1)" in said and "Only in the new file: row 3" in said
        assert "epsilon" not in said
    assert user.json("fetch", "cases", "--refresh")["datasets"][0]["changes"] == []


def test_a_refresh_says_when_only_the_bytes_changed(user, server, held, files):
    server.files["cases/train.csv"] = files["train.csv"].replace(b"\n", b"\r\n")
    assert "train: 3 same" in user.run("fetch", "cases", "--refresh", status=1).text


def test_an_error_page_is_no_change_of_rows(user, server, held):
    server.files["cases/train.csv"] = b"<!DOCTYPE html><html><body>Sign in</body></html>"
    assert user.json("fetch", "cases", "--refresh", status=5)["datasets"][0]["changes"] == []


def test_a_refresh_compares_a_file_that_its_source_lists_as_changed(user, physionet, files):
    physionet.publish("cases", "1", files)
    user.run("add", "cases", "physionet://cases/1", "--terms", "physionet-credentialed-1.5.0")
    user.accept("cases")
    user.run("fetch", "cases")
    physionet.publish("cases", "1", files | {"train.csv": NEXT})
    (table,) = user.json("fetch", "cases", "--refresh", status=1)["datasets"][0]["changes"]
    assert counts(table) == [1, 1, 1, 1]
