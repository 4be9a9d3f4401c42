import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.errors import UsageError
from datamgr.jama.transports import MAX_COOKIE_FILE_BYTES, Cookies, read_cookies

ARTICLE = "https://jamanetwork.com/journals/jama/fullarticle/1"
SESSION = ".jamanetwork.com\tTRUE\t/\tTRUE\t0\tsession\ts3cret"
EXPORT = f"# Netscape HTTP Cookie File\n{SESSION}\nbank.example\tFALSE\t/\tTRUE\t0\taccount\tmine\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("cookies") / "cookies.txt"

    def read(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cookies(file)

    return read


@pytest.mark.parametrize(
    "export",
    [
        EXPORT,
        EXPORT.replace("\n", "\r\n"),
        f"\ufeff{SESSION}",
        f"\n\n#HttpOnly_{SESSION}\n\n",
        SESSION.replace("\t0\t", "\t99999999999.5\t"),
        SESSION.replace("\t0\t", "\t\t").replace("TRUE", "true"),
        f"{SESSION}\n.jamanetwork.com\tTRUE\t/\tTRUE\t0\tname\tünsendable",
        f"{SESSION}\n.jamanetwork.com\tTRUE\t/\tTRUE\t1000\texpired\tx",
    ],
)
def test_any_browsers_export_sends_the_journals_cookie_alone(read, export):
    assert read(export).header(ARTICLE, ARTICLE) == "session=s3cret"


@pytest.mark.parametrize(
    ("address", "requested"),
    [
        ("https://notjamanetwork.com/", "https://notjamanetwork.com/"),
        ("https://jamanetwork.com.other.example/", "https://jamanetwork.com.other.example/"),
        ("http://jamanetwork.com/", "http://jamanetwork.com/"),
        (ARTICLE, "http://proxy.example/journals/jama/fullarticle/1"),
    ],
)
def test_no_cookie_goes_to_another_site_or_in_the_clear(read, address, requested):
    assert read(EXPORT).header(address, requested) == ""


def test_a_library_proxy_gets_its_own_cookie(read):
    cookies = read(".proxy.example\tTRUE\t/\tTRUE\t0\tezproxy\tticket")
    assert cookies.header(ARTICLE, "https://jamanetwork-com.proxy.example/journals") == "ezproxy=ticket"


def test_a_cookie_that_the_site_renews_replaces_the_exported_one(read):
    cookies = read(EXPORT)
    cookies.update(ARTICLE, ARTICLE, ["session=renewed; Domain=.jamanetwork.com; Path=/"])
    assert cookies.header(ARTICLE, ARTICLE) == "session=renewed"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"name": "session", "value": "s3cret"}]', "line 1 is not a cookie in Netscape format"),
        ("# comment\nCookie: session=s3cret", "line 2"),
        (SESSION.replace("\t", " "), "tabs"),
        (EXPORT.encode("utf-16"), "UTF-8"),
        ("# Netscape HTTP Cookie File\n", "no cookies"),
        (b"#" * (MAX_COOKIE_FILE_BYTES + 1), "limit"),
    ],
    ids=["json", "header", "spaces", "utf-16", "empty", "huge"],
)
def test_a_wrong_file_is_refused_without_quoting_it(read, content, message):
    with pytest.raises(UsageError, match=message) as refusal:
        read(content)
    assert "s3cret" not in str(refusal.value)


FIELD = st.sampled_from([*SESSION.split("\t"), "", "nan", "1e999", "a;b", "\r"]) | st.text(max_size=6)
DAMAGED = st.lists(st.tuples(st.integers(0, 6), FIELD), max_size=3).map(
    lambda edits: "\t".join(dict(edits).get(n, field) for n, field in enumerate(SESSION.split("\t")))
)


@given(st.lists(DAMAGED, max_size=3).map("\n".join) | st.binary(max_size=200))
def test_a_damaged_file_is_refused_or_gives_a_sendable_header(read, content):
    try:
        header = read(content).header(ARTICLE, ARTICLE)
    except UsageError as refusal:
        assert "s3cret" not in str(refusal)
    else:
        assert header.isascii() and header.isprintable() and header == header.strip()


@given(st.lists(st.text('a=; \t\x01é"', max_size=12) | st.text(max_size=20), max_size=3))
def test_whatever_a_site_sets_can_be_sent_back(values):
    cookies = Cookies()
    cookies.update(ARTICLE, ARTICLE, values)
    header = cookies.header(ARTICLE, ARTICLE)
    assert header.isascii() and header.isprintable() and header == header.strip()
