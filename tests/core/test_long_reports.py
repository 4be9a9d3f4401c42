import pytest

from datamgr.cli import context


@pytest.mark.parametrize("command", [("show", "labels"), ("log",), ("list",)])
def test_json_printed_in_parts_is_the_same_document(user, tmp_path, monkeypatch, command):
    for number in range(5):
        (tmp_path / f"räter-{number}.csv").write_text("id,label\n1,a\n", encoding="utf-8")
    user.run("add", "labels", tmp_path, "--terms", "MIT")
    user.run("fetch", "labels")
    user.run("verify")
    user.run("verify")
    whole = user.json(*command)
    assert any(isinstance(value, list) and len(value) > 2 for value in whole.values())
    monkeypatch.setattr(context, "_PART", 2)
    assert user.json(*command) == whole
