import re
import runpy
import shlex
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


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(encoding="utf-8"), re.DOTALL)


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
def test_every_command_has_an_example_and_explains_its_options(context):
    assert context.command_path in context.command.help.partition("Example")[2]
    assert all(
        option.help
        for option in context.command.params
        if option.param_type_name == "option" and not option.hidden
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for block in blocks(page, "(?:sh|text|yaml)"):
        for line in re.findall(r"^\s*(datamgr .*)", block.replace("\\\n", " "), re.MULTILINE):
            parse(line)


def test_the_recipe_pages_examples_make_a_catalog(user):
    recipe, manifest, terms = blocks("docs/reference/recipes.md", "toml")
    user.write("recipes/our-qa.toml", recipe)
    user.write("manifests/our-qa.toml", manifest)
    user.write("licenses/hospital-agreement.toml", terms)
    assert user.json("list")["problems"] == []
    assert user.json("show", "our-qa")["tables"][0]["expected_rows"] == 1200


def test_the_documented_config_gives_the_defaults():
    from datamgr.catalog.config import Config

    documented = Config.model_validate(tomllib.loads(blocks("docs/reference/scripting.md", "toml")[0]))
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
    code = "from datamgr.cli.root import root, sys; root(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [COMMAND[0], "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "datamgr.cli.verify" in loaded
    assert not {"pydantic", "httpx", "rich", "textual", "sqlcipher3"} & set(loaded)
