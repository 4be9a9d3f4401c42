import pytest

from datamgr.catalog.origins.projects import FigshareSource
from datamgr.sources import figshare as figshare_source
from datamgr.transfer.client import USER_AGENT

FILES = {"test.csv": b"id,question\n1,Made up?\n"}


@pytest.mark.parametrize("heeds_accept", [True, False])
@pytest.mark.parametrize(
    ("access", "status", "words"),
    [("restricted", 4, "restricted"), ("embargoed", 4, "until 2031-03-03"), ("removed", 5, "removed")],
)
def test_a_closed_record_is_never_an_empty_dataset(user, zenodo, access, status, words, heeds_accept):
    zenodo.heeds_accept = heeds_accept
    user.run("add", "theirs", zenodo.publish(FILES, access=access).doi, "--terms", "MIT")
    assert words in user.run("fetch", "theirs", status=status).err


def test_a_file_must_have_the_md5_that_its_authors_gave(user, zenodo):
    source = {"kind": "zenodo", "record": zenodo.publish(FILES).id, "md5": {"test.csv": "0" * 32}}
    user.write("recipes/theirs.toml", {"name": "theirs", "terms": "CC-BY-4.0", "sources": [source]})
    assert user.json("outdated", "theirs", status=1)["datasets"][0]["status"] == "changed"
    user.run("fetch", "theirs", status=1)


def test_every_page_of_an_articles_files_comes(user, figshare, monkeypatch):
    monkeypatch.setattr(figshare_source, "PAGE_SIZE", 7)
    figshare.publish({f"f{n}.csv": b"id\n%d\n" % n for n in range(13)} | {"elsewhere": None})
    user.run("add", "theirs", figshare.PAGE, "--terms", "CC-BY-4.0")
    assert "elsewhere is only a link" in user.run("fetch", "theirs").err
    assert user.json("show", "theirs")["file_count"] == 13


def test_an_address_that_has_lapsed_is_asked_for_again(user, figshare, server):
    figshare.publish(FILES)
    user.run("add", "theirs", figshare.DOI, "--terms", "CC-BY-4.0")
    server.fail(None, 403)
    user.run("fetch", "theirs")
    assert len(figshare.asked("ndownloader.figshare.com")) == 2


def test_an_embargoed_article_gives_its_date(user, figshare):
    figshare.publish({}, is_embargoed=True, embargo_date="2031-03-03T00:00:00")
    user.run("add", "theirs", figshare.DOI, "--terms", "CC-BY-4.0")
    assert "until 2031-03-03" in user.run("fetch", "theirs", status=4).err


@pytest.mark.parametrize("path", ["", "/files/test.csv?download=1"])
def test_zenodos_firewall_is_no_refusal_of_access(user, zenodo, path):
    zenodo.blocks = USER_AGENT
    user.run(
        "add", "theirs", f"https://zenodo.org/records/{zenodo.publish(FILES).id}{path}", "--terms", "MIT"
    )
    assert "`contact` under [network]" in user.run("fetch", "theirs", status=5).err
    user.configure(network={"contact": "lab@example.org"})
    user.run("fetch", "theirs")
    assert zenodo.requests[-1].headers["User-Agent"] == f"{USER_AGENT} (lab@example.org)"


def test_no_doi_is_made_up_for_a_portals_article(user, figshare):
    figshare.publish(FILES, doi="10.5555/made-up.1.v1")
    assert "10.6084" not in user.run("add", "theirs", figshare.PAGE.replace("//", "//portal.")).text
    user.run("fetch", "theirs")
    shown = user.run("show", "theirs", "--json").out + user.run("cite", "theirs").out
    assert "10.5555/made-up.1.v1" in shown and "10.6084" not in shown


def test_terms_that_were_learned_under_an_articles_doi_still_bind_it():
    source = FigshareSource(kind="figshare", article=12345, version=2)
    assert source.is_at(source.address) and source.is_at("https://doi.org/10.6084/m9.figshare.12345.v2")
    assert not source.is_at("https://doi.org/10.6084/m9.figshare.12346.v2")
