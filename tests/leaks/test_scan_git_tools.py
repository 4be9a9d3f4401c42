"""With the real pre-commit and Git LFS."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HOOKS = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"


@pytest.fixture
def pre_commit(repository, secret):
    """The shipped hook, but run from this environment, since pre-commit would build another."""
    pytest.importorskip("pre_commit")
    import yaml

    def configure(**changes):
        hooks = yaml.safe_load(HOOKS.read_text())
        hooks[0] |= changes
        for hook in hooks:
            hook |= {"language": "system", "entry": f'"{Path(sys.executable).as_posix()}" -m {hook["entry"]}'}
        config = {"exclude": "^vendor/", "repos": [{"repo": "local", "hooks": hooks}]}
        repository.stage(".pre-commit-config.yaml", yaml.safe_dump(config))
        repository.commit()
        return lambda *arguments: subprocess.run(
            [sys.executable, "-m", "pre_commit", *arguments], capture_output=True, text=True
        )

    return configure


def test_pre_commit_scans_the_files_that_it_is_asked_about(repository, secret, pre_commit):
    run = pre_commit()
    repository.stage("a dir/leak.txt", secret)
    repository.commit()
    (repository.folder / "new.txt").write_text(secret)
    for arguments, leak in (
        (["--all-files"], "leak.txt"),
        (["--from-ref", "HEAD~1", "--to-ref", "HEAD"], "leak.txt"),
        (["--files", "new.txt"], "new.txt"),
    ):
        ran = run("run", *arguments)
        assert ran.returncode == 1 and ran.stdout.count("FOUND") == 1 and leak in ran.stdout, ran.stdout
    repository.stage("a dir/leak.txt", "cleaned")
    ran = run("run", "--all-files", "--verbose")
    assert ran.returncode == 0 and "no restricted data in 2 files" in ran.stdout


def test_pre_commit_stops_a_commit_even_in_a_folder_that_it_excludes(repository, secret, pre_commit):
    pre_commit()("install")
    repository.stage("vendor/leak.txt", secret)
    (repository.folder / "vendor" / "leak.txt").write_text("cleaned, but not staged again")
    refused = repository.git("commit", "-m", "Leak", check=False)
    assert refused.returncode and "FOUND  vendor/leak.txt" in refused.stderr


def test_a_local_hook_that_passes_no_names_scans_all_files_but_only_a_commits_own(
    repository, secret, pre_commit
):
    run = pre_commit(entry="datamgr scan --staged", pass_filenames=False)
    repository.stage("leak.txt", secret)
    repository.commit()
    assert "FOUND  leak.txt" in run("run", "--all-files").stdout
    run("install")
    repository.stage("clean.txt", "clean")
    repository.commit()


@pytest.fixture
def lfs(repository, secret):
    if not shutil.which("git-lfs"):
        pytest.skip("Git LFS is not installed")
    repository.git("lfs", "install", "--local", "--skip-repo")
    repository.git("lfs", "track", "*.big")
    return repository


def test_the_hook_reads_what_a_pointer_stands_for(user, lfs, secret):
    user.run("hook", "install", "--strict")
    lfs.stage("clean.big", "Nothing here.")
    lfs.commit()
    lfs.stage("copy.big", secret.upper())
    assert "oid sha256:" in lfs.git("show", ":copy.big").stdout
    refused = lfs.git("commit", "-m", "Leak", check=False)
    assert refused.returncode and "FOUND  copy.big: line 1" in refused.stderr


@pytest.mark.parametrize("storage", ["lfs", "elsewhere"])
def test_history_reads_large_files_from_a_linked_work_tree(user, lfs, secret, tmp_path, storage):
    lfs.git("config", "lfs.storage", storage)
    lfs.stage("copy.big", secret.upper())
    first = lfs.commit()
    lfs.stage("copy.big", "cleaned")
    lfs.commit()
    lfs.git("worktree", "add", tmp_path / "linked")
    report = user.json("scan", "--history", tmp_path / "linked", status=1)
    assert [(one["path"], one["commit"]) for one in report["findings"]] == [("copy.big", first)]
    assert not report["skipped"]


def test_a_pointer_to_a_held_file_is_found_without_its_content(user, lfs, secret, tmp_path):
    lfs.stage("exact.big", (tmp_path / "ward" / "letter.txt").read_text())
    lfs.stage("other.big", secret.upper())
    lfs.commit()
    clone, settings = tmp_path / "clone", os.environ | {"GIT_LFS_SKIP_SMUDGE": "1"}
    subprocess.run(["git", "clone", "-q", lfs.folder, clone], env=settings, check=True)
    for options in (["--history"], []):
        report = user.json("scan", *options, clone, status=1)
        assert [(Path(one["path"]).name, one["levels"]) for one in report["findings"]] == [
            ("exact.big", ["file"])
        ]
        assert "Git LFS pointer" in report["skipped"][-1]["reason"]


def test_pre_commit_stops_a_message_and_a_push(repository, secret, pre_commit, tmp_path):
    pre_commit()("install", "-t", "commit-msg", "-t", "pre-push")
    repository.git("init", "-q", "--bare", tmp_path / "remote")
    repository.git("push", tmp_path / "remote", "main")
    assert "FOUND" in repository.git("commit", "--allow-empty", "-m", secret, check=False).stderr
    repository.git("commit", "--allow-empty", "--no-verify", "-m", secret)
    refused = repository.git("push", tmp_path / "remote", "main", check=False)
    assert refused.returncode and "FOUND" in refused.stdout + refused.stderr


def test_large_files_are_still_uploaded_by_a_push(user, lfs, tmp_path):
    user.run("hook", "install")
    lfs.git("add", ".gitattributes")
    lfs.stage("clean.big", "Nothing here.")
    lfs.git("commit", "--no-verify", "-m", "Add")
    lfs.git("init", "-q", "--bare", tmp_path / "remote")
    lfs.git("remote", "add", "origin", (tmp_path / "remote").as_uri())
    lfs.git("push", "origin", "main")
    assert [file for file in (tmp_path / "remote" / "lfs" / "objects").rglob("*") if file.is_file()]
