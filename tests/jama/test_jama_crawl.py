import gzip
from itertools import pairwise

import pytest

from datamgr.catalog.config import Config, Network
from datamgr.catalog.jama import Journal
from datamgr.errors import AccessDeniedError, CheckFailedError, TransferError
from datamgr.jama.cases import read_articles
from datamgr.jama.crawl import Visitor, crawl
from datamgr.jama.pages import MAX_PAGE_BYTES
from datamgr.jama.transports import TRANSPORTS, Cookies, read_cookies
from datamgr.progress import Progress
from standins.journal import JournalSite
from standins.journal_pages import CHALLENGE, SITE, made_up_links
from standins.server import StandIn

LINKS = made_up_links(12)
ARTICLES = read_articles(LINKS, SITE, "links")


@pytest.fixture(params=["httpx", "cloudscraper"])
def transport(request):
    return request.param


def run(site, count=12, *, transport="httpx", cookies=None, delay=0):
    config = Config(rewrite=site.rewrite, network=Network(retries=1, backoff=0.0))
    with TRANSPORTS[transport](config, Progress()) as get:
        visitor = Visitor(
            Journal(), get, config, cookies=cookies or Cookies(), delay=delay, progress=Progress()
        )
        return [reading.state for _, reading in crawl(ARTICLES[:count], visitor, Progress())]


def once(site, status, headers):
    waiting = [status]
    return lambda request: waiting and site.reply(request, waiting.pop(), "", headers)


def gaps(site):
    return [later - earlier for earlier, later in pairwise(site.arrivals)]


@pytest.fixture
def cookies(tmp_path):
    (tmp_path / "cookies.txt").write_text(".jamanetwork.com\tTRUE\t/\tTRUE\t0\tsession\tmine\n")
    return read_cookies(tmp_path / "cookies.txt")


def test_each_link_ends_as_what_it_is(site, transport):
    site.trouble = dict(
        enumerate(["paywalled", "signed out", "challenged", "removed", "relaid", "broken"], 1)
    )
    states = ["ok", "no access", "no access", "challenged", "gone", "layout changed", "failed", "ok"]
    assert run(site, 8, transport=transport) == states
    assert site.asked_for.count(3) == 1
    assert site.requests[0].path == "/robots.txt"


def test_only_the_default_transport_says_who_it_is(site, transport):
    run(site, 1, transport=transport)
    assert site.requests[-1].headers["User-Agent"].startswith("datamgr/") == (transport == "httpx")


def test_the_delay_lies_between_all_requests_redirects_too(site):
    site.trouble[1] = "paywalled"
    run(site, 3, delay=0.05)
    assert len(gaps(site)) == 4 and min(gaps(site)) >= 0.05


def test_a_longer_crawl_delay_in_robots_txt_wins(site):
    site.robots = "User-agent: *\nCrawl-delay: 0.1\n"
    run(site, 2)
    assert min(gaps(site)) >= 0.1


def test_what_robots_txt_disallows_is_never_requested(site, transport):
    site.robots = "User-agent: datamgr\nDisallow: /journals/jama/\nDisallow: /*/article-abstract/\n"
    site.trouble[2] = "paywalled"
    assert run(site, 3, transport=transport) == ["no access", "ok", "no access"]
    assert len(site.requests) == 3 and site.asked_for == [1, 2]


@pytest.mark.parametrize(
    ("robots", "error"),
    [
        ("User-agent: data\nAllow: /\n\nUser-agent: *\nDisallow: /", AccessDeniedError),
        ("User-agent: DataMgr/2\nDisallow: /\n\nUser-agent: *\nAllow: /", AccessDeniedError),
        ("User-agent: *\nDisallow: /", AccessDeniedError),
        (429, AccessDeniedError),
        (503, TransferError),
    ],
)
def test_a_forbidding_or_unreachable_robots_txt_ends_the_run(site, robots, error):
    site.robots = robots
    with pytest.raises(error, match=r"robots\.txt"):
        run(site)
    assert site.asked_for == []


def test_a_missing_robots_txt_permits_everything(site):
    site.robots = 404
    assert run(site, 1) == ["ok"]


def test_retry_after_is_waited_out(site):
    site.trouble[0] = once(site, 429, {"Retry-After": 1})
    assert run(site, 1) == ["ok"]
    assert gaps(site)[-1] >= 1


def test_a_pause_of_hours_ends_the_run(site):
    site.trouble[1] = once(site, 503, {"Retry-After": 7200})
    with pytest.raises(TransferError, match="120 minutes"):
        run(site)
    assert site.asked_for == [0, 1]


def test_a_rate_limit_that_does_not_lift_ends_the_run(site):
    site.trouble[1] = lambda request: site.reply(request, 429)
    with pytest.raises(AccessDeniedError, match="429"):
        run(site)
    assert site.asked_for == [0, 1, 1]


@pytest.mark.parametrize(
    ("trouble", "first", "error", "last"),
    [
        ("paywalled", 0, AccessDeniedError, 2),
        ("paywalled", 2, AccessDeniedError, 6),
        ("challenged", 2, AccessDeniedError, 3),
        ("relaid", 0, CheckFailedError, 2),
        ("broken", 2, TransferError, 6),
        ("removed", 0, TransferError, 9),
    ],
)
def test_the_same_trouble_page_after_page_ends_the_run(site, trouble, first, error, last):
    site.trouble = dict.fromkeys(range(first, 12), trouble)
    with pytest.raises(error, match="in a row"):
        run(site)
    assert site.asked_for[-1] == last


@pytest.mark.parametrize("status", [200, 403, 503])
def test_a_challenge_is_known_by_its_page_alone(site, status):
    site.trouble[1] = lambda request: site.reply(request, status, CHALLENGE)
    assert run(site, 2) == ["ok", "challenged"]


def test_cookies_open_the_paywall_and_follow_renewals(site, transport, cookies):
    def renew(request):
        site.session = "renewed"
        cookie = [
            ("Set-Cookie", "other=1"),
            ("Set-Cookie", "session=renewed; Domain=.jamanetwork.com; Path=/"),
        ]
        site.trouble.clear()
        site.reply(request, 302, "", [("Location", request.path), *cookie])

    site.session, site.trouble[1] = "mine", renew
    assert run(site, 3, transport=transport, cookies=cookies) == ["ok"] * 3


def test_cookies_do_not_follow_a_redirect_to_another_site(site, transport, cookies):
    with StandIn() as other:
        site.trouble[1] = once(site, 302, {"Location": f"http://localhost:{other.port}/x"})
        run(site, 2, transport=transport, cookies=cookies)
    assert [request.headers["Cookie"] for request in other.requests] == [None]


@pytest.mark.parametrize(
    "location", ["file:///x", "http://[", "/journals/jamadermatology/fullarticle/9000001"]
)
def test_a_redirect_that_leads_nowhere_fails_that_link_alone(site, transport, location):
    site.trouble[1] = lambda request: site.reply(request, 302, "", {"Location": location})
    assert run(site, 3, transport=transport) == ["ok", "failed", "ok"]


def test_a_cut_or_endless_page_is_never_a_case(site, transport):
    huge = gzip.compress(b" " * (MAX_PAGE_BYTES + 1), 1)
    site.trouble[1] = lambda request: setattr(request, "cut_after", 2500)
    site.trouble[2] = lambda request: site.reply(request, 200, huge, {"Content-Encoding": "gzip"})
    assert run(site, 3, transport=transport) == ["ok", "failed", "failed"]


def test_a_named_authority_is_trusted_and_no_other(transport, monkeypatch):
    with JournalSite(LINKS, tls=True) as site:
        with pytest.raises(TransferError):
            run(site, 1, transport=transport)
        monkeypatch.setenv("SSL_CERT_FILE", str(site.ca_file))
        assert run(site, 1, transport=transport) == ["ok"]
