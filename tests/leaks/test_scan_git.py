def places(report):
    return [(finding["path"], finding["commit"]) for finding in report["findings"]]


def test_staged_reads_gits_index_and_not_the_work_tree(user, repository, secret):
    repository.stage("clean.txt", "clean")
    repository.stage("a dir/笔记.txt", secret)
    (repository.folder / "clean.txt").write_text(secret)
    (repository.folder / "a dir" / "笔记.txt").write_text("cleaned, but not staged again")
    assert places(user.json("scan", "--staged", status=1)) == [("a dir/笔记.txt", None)]
    user.run("scan", "--staged", "clean.txt")


def test_staged_covers_the_whole_commit_from_a_subfolder(user, repository, secret, monkeypatch):
    repository.stage("top.txt", secret)
    repository.stage("sub/clean.txt", "clean")
    monkeypatch.chdir("sub")
    assert places(user.json("scan", "--staged", status=1)) == [("top.txt", None)]


def test_history_names_the_first_commit_of_a_blob_on_any_branch(user, repository, secret):
    repository.stage("clean.txt", "clean")
    repository.commit()
    repository.git("switch", "-qc", "side")
    repository.stage("leak.txt", secret)
    first = repository.commit()
    repository.git("mv", "leak.txt", "renamed.txt")
    repository.commit()
    repository.git("switch", "-q", "main")
    user.run("scan", ".")
    report = user.json("scan", "--history", status=1)
    assert (places(report), report["files"]) == ([("leak.txt", first)], 2)


def test_a_shallow_clone_is_not_taken_for_the_whole_history(user, repository, secret, tmp_path):
    for text in (secret, "clean"):
        repository.stage("a.txt", text)
        repository.commit()
    repository.git("clone", "-q", "--depth=1", repository.folder.as_uri(), tmp_path / "shallow")
    assert "shallow clone" in user.run("scan", "--history", "--strict", tmp_path / "shallow", status=1).out


def test_a_repository_with_no_commit_is_clean(user, secret):
    assert user.json("scan", "--history", "--staged")["files"] == 0


def test_outside_a_repository_or_with_a_mistyped_path_is_a_bad_call(user, secret, tmp_path):
    assert "git could not read" in user.run("scan", "--staged", tmp_path / "ward", status=2).err
    user.run("scan", "--staged", "typo", status=2)


def test_the_hook_stops_a_leak_and_lets_a_clean_commit_through(user, repository, secret):
    assert user.json("hook", "install")["changed"]
    assert not user.json("hook", "install")["changed"]
    repository.stage("a.txt", "clean")
    head = repository.commit()
    (repository.folder / "a.txt").write_text(secret)
    refused = repository.git("commit", "-am", "Leak", check=False)
    assert refused.returncode and "FOUND  a.txt" in refused.stderr
    assert repository.git("rev-parse", "HEAD").stdout.strip() == head


def test_an_existing_hook_is_left_alone_wherever_git_keeps_hooks(user, repository, secret):
    repository.stage("hooks/pre-commit", "#!/bin/sh\nmake lint\n")
    repository.git("config", "core.hooksPath", "hooks")
    assert "scan --staged || exit 1" in user.run("hook", "install", status=2).err
    assert (repository.folder / "hooks" / "pre-commit").read_text() == "#!/bin/sh\nmake lint\n"


def test_the_hooks_stop_a_merge_a_message_and_a_push(user, repository, secret, tmp_path):
    def refused(*arguments):
        done = repository.git(*arguments, check=False)
        return bool(done.returncode) and "FOUND" in done.stdout + done.stderr

    repository.stage("a.txt", "clean")
    repository.commit()
    repository.git("checkout", "-qb", "side")
    repository.stage("leak.txt", secret)
    repository.commit()
    repository.git("checkout", "-q", "main")
    for name in ("private", "public"):
        repository.git("init", "-q", "--bare", tmp_path / name)
    repository.git("remote", "add", "origin", tmp_path / "private")
    repository.git("push", "origin", "side")
    user.run("hook", "install")

    assert refused("merge", "--no-ff", "side", "-m", "Merge")
    repository.git("merge", "--abort")
    assert refused("commit", "--allow-empty", "-m", secret)
    repository.git("push", "origin", "side:again")  # it has them already
    repository.git("remote", "set-url", "origin", tmp_path / "public")
    assert refused("push", "origin", "side")
    repository.git("push", "origin", "main")
    repository.git("commit", "--allow-empty", "--no-verify", "-m", secret)
    assert refused("push", "origin", "main")


def test_history_finds_the_message_of_a_commit_or_a_tag(user, repository, secret):
    repository.git("commit", "--allow-empty", "-m", secret)
    repository.git("tag", "-a", "v1", "-m", secret)
    assert [one["path"] for one in user.json("scan", "--history", status=1)["findings"]] == ["(message)"] * 2


def test_the_diff_below_a_message_is_no_part_of_it(user, secret, tmp_path):
    scissors = "# ------------------------ >8 ------------------------"
    (tmp_path / "message").write_text(f"Take out a note\n{scissors}\n-{secret}\n")
    user.run("scan", "--message", tmp_path / "message")
    user.run("scan", "--message", status=2)


def test_a_hook_of_an_earlier_release_is_kept_and_anothers_is_named(user, repository, secret):
    hooks, first = repository.folder / ".git" / "hooks", user.json("hook", "install")
    header = "#!/bin/sh\n# Written by `datamgr hook install`. Delete this file to turn the scan off.\n"
    assert (hooks / "pre-commit").read_text() == f"{header}{first['command']}\n"
    (hooks / "pre-push").write_text("#!/bin/sh\nmake test\n")
    again = user.json("hook", "install")
    assert "pre-push" not in again["hooks"] and "does not scan" in again["notes"][0]
    assert (hooks / "pre-push").read_text() == "#!/bin/sh\nmake test\n"
