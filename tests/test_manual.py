import os
import re
import runpy
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import click
import pytest

from datamgr.cli.root import root
from support import COMMAND

PROJECT = Path(__file__).parent.parent
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")])
REFERENCE = runpy.run_path(str(PROJECT / "docs" / "make_commands.py"))
FENCE = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def blocks(page, language):
    fenced = FENCE.findall((PROJECT / page).read_text(encoding="utf-8"))
    return [text for kind, text in fenced if re.fullmatch(language, kind)]


def parse(line):
    """As far as click goes before it runs the command."""
    arguments = shlex.split(re.split(r" [>|&]", line)[0], comments=True)[1:]
    command, context = root, click.Context(root, **root.context_settings)
    while isinstance(command, click.Group) and arguments:
        _, command, arguments = command.resolve_command(context, arguments)
    command.make_parser(click.Context(command, context)).parse_args(arguments)


def test_the_command_reference_is_current():
    assert REFERENCE["PAGE"].read_text(encoding="utf-8") == REFERENCE["page"](), "run docs/make_commands.py"


@pytest.mark.parametrize("context", REFERENCE["every_command"](), ids=lambda context: context.command_path)
def test_every_command_is_shown_in_the_manual(context):
    page = PROJECT / "docs" / REFERENCE["page_of"](context)
    assert re.search(rf"{context.command_path}\b", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("context", REFERENCE["every_command"](), ids=lambda context: context.command_path)
def test_every_command_has_an_example_and_explains_its_options(context):
    assert context.command_path in context.command.help.partition("Example")[2]
    assert all(
        option.help
        for option in context.command.params
        if option.param_type_name == "option" and not option.hidden
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_links_lead_somewhere_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            prose = re.sub(FENCE, "", file.read_text(encoding="utf-8"))
            headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for language, prompt in ("sh", ""), ("console", r"\$ "):
        for block in blocks(page, language):
            for line in re.findall(rf"^{prompt}(datamgr .*)", block.replace("\\\n", " "), re.MULTILINE):
                parse(line)


def test_the_index_lists_every_page():
    index = PROJECT / "docs" / "README.md"
    listed = {index.parent / link for link in re.findall(r"\]\(([^)#]+)", index.read_text(encoding="utf-8"))}
    assert set(index.parent.rglob("*.md")) - listed == {index}


def test_pages_that_the_code_names_exist():
    named = {
        page
        for folder in ("datamgr", "tui", "benchmarks")
        for file in (PROJECT / folder).rglob("*.py")
        for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(encoding="utf-8"))
    }
    assert named
    assert [page for page in named if not (PROJECT / page).exists()] == []


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="the tutorial is for a POSIX shell")
def test_the_tutorial_runs_as_written_and_ends_with_a_clean_audit(tmp_path, server, monkeypatch):
    """In one shell. A command exits 0 unless its comment says otherwise, and prints the `output` below it."""
    monkeypatch.setenv("HTTPS_PROXY", server.url)  # whatever got past the guard would arrive here
    monkeypatch.setenv("PATH", str(Path(COMMAND[0]).parent), prepend=os.pathsep)
    script, shown = ["set -e", f'datamgr() {{ {shlex.join(COMMAND)} "$@"; }}'], []
    for language, text in FENCE.findall((PROJECT / "docs" / "tutorial.md").read_text(encoding="utf-8")):
        if language == "output":
            shown[-1] = text.splitlines()
            continue
        if language == "python":
            text = shlex.join([COMMAND[0], "-c", text])
        else:
            text = re.sub(r"(.*?) +# exits (\d+)", r"status=0; \1 || status=$?; test $status = \2", text)
        script += ["echo NEXT-BLOCK", text]
        shown.append([])
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    assert "Traceback" not in done.stdout  # a crash exits 1 too
    for lines, printed in zip(shown, done.stdout.split("NEXT-BLOCK")[1:], strict=True):
        assert [line for line in lines if line not in printed] == [], printed
    assert "Wrote a signed audit" in done.stdout
    assert "Act now" not in done.stdout
    assert server.requests == []
    assert not (tmp_path / "datamgr-tutorial").exists()


def test_the_contributors_page_names_every_folder_and_only_paths_that_exist():
    text = (PROJECT / "docs" / "contributing.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", text)) - {"samples/"}
    package = PROJECT / "datamgr"
    folders = {file.parent.name for file in package.glob("*/__init__.py")}
    assert folders - {path.partition("/")[0] for path in named} == set()
    assert [path for path in named if not (package / path).exists() and not (PROJECT / path).exists()] == []


def test_the_documented_event_keeps_its_folder_out_of_an_audit(monkeypatch):
    from datamgr.store.events import base

    monkeypatch.setattr(base, "KINDS", {})
    names = {"Event": base.Event, "AuditVisible": base.AuditVisible}
    exec(blocks("docs/contributing.md", "python")[0], names)
    event = names["Archived"](files=2, by="Lab manager", folder="/a/patient")
    assert event.sentence == "Lab manager archived 2 files."
    assert event.detail()["folder"] == "/a/patient"
    assert event.audit_detail() == {"files": 2, "by": "Lab manager"}


def test_the_recipe_pages_examples_make_a_catalog(user):
    recipe, manifest, terms = blocks("docs/reference/recipes.md", "toml")
    user.write("recipes/our-qa.toml", recipe)
    user.write("manifests/our-qa.toml", manifest)
    user.write("licenses/hospital-agreement.toml", terms)
    assert user.json("list")["problems"] == []
    assert user.json("show", "our-qa")["tables"][0]["expected_rows"] == 1200


def test_the_documented_config_gives_the_defaults():
    from datamgr.catalog.config import Config

    documented = Config.model_validate(tomllib.loads(blocks("docs/reference/settings.md", "toml")[0]))
    assert (documented.network, documented.policy) == (Config().network, Config().policy)


@pytest.mark.parametrize(
    ("typed", "offered"), [("datamgr ve", ["verify"]), ("datamgr fetch cm", ["cmb", "cmexam"])]
)
def test_completion_offers_commands_and_datasets(monkeypatch, typed, offered):
    monkeypatch.setenv("_DATAMGR_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
    lines = subprocess.run(COMMAND, capture_output=True, text=True, check=True).stdout.split()
    assert lines == [f"plain,{word}" for word in offered]


def test_help_loads_no_heavy_library():
    code = "import sys; from datamgr.cli.root import root; root(['-h'], standalone_mode=False)"
    code += "; print(*sys.modules)"
    loaded = subprocess.run(
        [COMMAND[0], "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "datamgr.cli.verify" in loaded
    assert not {"pydantic", "httpx", "rich", "textual", "sqlcipher3"} & set(loaded)
