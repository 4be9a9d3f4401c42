import io

import pytest
from rich.console import Console
from rich.table import Table

from datamgr.cli import context
from datamgr.display import blocks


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


@pytest.mark.parametrize("width", [20, 27, 28, 29, 200])
def test_a_table_that_lays_itself_out_reads_as_richs_own(width, monkeypatch):
    def printed():
        console = Console(width=width, file=io.StringIO())
        rows = [["肝炎 a b", "1,200", "ok"], ["b", "", "a long state"]]
        console.print(blocks.table(["Name", ">Rows", "State"], rows, wrap=["State"]))
        return console.file.getvalue()

    ours = printed()
    monkeypatch.setattr(blocks, "_Table", Table)
    assert ours == printed()
