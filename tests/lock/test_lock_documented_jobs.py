import re
import shlex
from pathlib import Path

from datamgr.catalog.catalog import shipped_catalog

PAGE = Path(__file__).parents[2] / "docs/guides/ci.md"


def test_every_command_of_the_documented_jobs_runs(author, other, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in shipped_catalog().recipe("pubmedqa").official.files:
        server.files[file.url.split("/", 3)[3]] = b'{"1": {"QUESTION": "Made up?"}}'
    author.run("fetch", "pubmedqa", "--repin", "Made-up files")
    author.hold_cmexam()
    author.lock()
    commands = re.findall(
        r"^ +- (?:run: )?(?:\.venv/bin/)?datamgr (.+)$", PAGE.read_text("utf-8"), re.MULTILINE
    )
    assert len(commands) == 6
    for command in commands:
        other.run(
            *(author.home / "data" if word == "/srv/datasets" else word for word in shlex.split(command))
        )
    assert (tmp_path / "report.xml").exists()
