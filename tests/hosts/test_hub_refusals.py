import pytest

from standins.hub import EXPIRED_TOKEN, NARROW_TOKEN, TOKEN


@pytest.fixture
def repo(hub, user):
    user.run("add", "theirs", "hf://datasets/org/name", "--terms", "MIT")
    return hub.publish("org/name", {"a.csv": b"id\n1\n"}, lfs=["a.csv"])


def test_an_expired_token_does_not_break_a_public_dataset(user, repo):
    assert "did not accept a token" in user.run("fetch", "theirs", env={"HF_TOKEN": EXPIRED_TOKEN}).err


@pytest.mark.parametrize("trait", ["gated", "private"])
def test_an_expired_token_is_called_so_and_a_fresh_login_outranks_it(user, repo, trait, tmp_path):
    setattr(repo, trait, True)
    repo.granted = True
    (tmp_path / "token").write_text(EXPIRED_TOKEN)
    user.env["HF_HOME"] = str(tmp_path)
    text = user.run("fetch", "theirs", status=4).err
    assert "expired" in text
    assert "private" not in text
    user.run("login", "huggingface", input=TOKEN)
    user.run("fetch", "theirs")


def test_a_fine_grained_token_is_told_what_to_enable(user, repo):
    repo.gated = True
    text = user.run("fetch", "theirs", env={"HF_TOKEN": NARROW_TOKEN}, status=4).err
    assert "Enable access to public gated repositories" in text
    assert "Ask for access" not in text


def test_a_renamed_gated_repository_is_found_gated_before_any_download(user, hub, repo):
    hub.renamed["org/name"], hub.repos["org/new"] = "org/new", hub.repos.pop("org/name")
    repo.gated = True
    assert "gated" in user.run("fetch", "theirs", status=4).err
    assert not [request for request in hub.requests if request.method == "GET" and "resolve" in request.path]
    repo.granted = True
    assert "renamed" in user.run("fetch", "theirs", env={"HF_TOKEN": TOKEN}).err


def test_the_cdns_403_is_retried_and_never_blamed_on_the_account(user, repo, server):
    server.fail(None, 403, times=None)
    assert "content network" in user.run("fetch", "theirs", status=5).err
    server.faults.clear()
    server.fail(None, 403)
    user.run("fetch", "theirs")
