"""What holds for every command."""

import subprocess
import sys

import click
import pytest

from datamgr.cli.root import root


def commands(group=root, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def options(*, repeatable):
    return [
        pytest.param(path, option, id=" ".join([*path, option.opts[0]]))
        for path, command in commands()
        for option in command.params
        if isinstance(option, click.Option) and not option.is_flag and option.multiple == repeatable
    ]


@pytest.mark.parametrize(("path", "option"), options(repeatable=False))
def test_no_option_given_twice_is_dropped(user, path, option):
    ran = user.run(*path, "--json", f"{option.opts[0]}=a", option.opts[-1], "b", status=2)
    assert f"{option.opts[0]} was given 2 times" in ran.err
    assert f"{option.opts[0]} was given 2 times" in ran.json["error"]["message"]


@pytest.mark.parametrize(("path", "option"), options(repeatable=True))
def test_a_repeatable_option_keeps_every_value(path, option):
    command = dict(commands())[path]
    required = [one for one in command.params if one.required]
    given = [option.opts[0], "a", option.opts[0], "b"]
    for one in sorted(required, key=lambda one: isinstance(one, click.Argument)):
        value = {"use": "train", "expires": "2030-06-30"}.get(one.name, "x")
        given += [value] if isinstance(one, click.Argument) else [one.opts[0], value]
    assert [str(value) for value in command.make_context("", given).params[option.name]] == ["a", "b"]


def test_a_flag_given_twice_loses_nothing_and_is_taken(user):
    assert user.json("list", "--held", "--held")["datasets"] == []


def test_the_options_of_a_guarded_program_are_its_own():
    program = ("python", "--output", "a", "--output", "b")
    assert dict(commands())["run",].make_context("", ["--output", "c", *program]).params["program"] == program


def test_commands_for_hooks_and_ci_do_not_load_rich(user, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.csv").write_text("id,label\n1,a\n")
    (tmp_path / "notes.txt").write_text("Nothing of a dataset.")
    user.run("add", "labels", tmp_path / "data", "--terms", "confidential")
    user.run("fetch", "labels")
    code = "import sys; from datamgr.cli import main\ntry: main()\nfinally: print('rich' in sys.modules)"

    def loads_rich(*arguments):
        command = [sys.executable, "-c", code, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[-1] == "True"

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATAMGR_HOME", str(user.home))
        assert loads_rich("list")
        for arguments in ("verify", "scan notes.txt", "lock", "path labels"):
            assert not loads_rich(*arguments.split()), arguments
        assert not loads_rich("run", "--", sys.executable, "-c", "pass")
