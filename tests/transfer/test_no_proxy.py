import pytest

from datamgr.guarding.proxy.upstream import Upstream
from datamgr.transfer.hosts import proxy_for
from datamgr.transfer.routes import origin_of


@pytest.mark.parametrize(
    ("listed", "url", "direct"),
    [
        ("*.lab.example", "https://gpu.lab.example", True),
        ("a.example b.example", "https://b.example", True),
        ("x.example,*", "https://y.example", True),
        ("LAB.example:8443", "https://lab.example:8443", True),
        ("lab.example:8443", "https://lab.example", False),
        ("lab.example", "https://otherlab.example", False),
        ("198.51.100.0/24", "https://198.51.100.7", True),
        ("[2001:db8::1]", "https://[2001:db8::1]", True),
        ("", "https://y.example", False),
    ],
)
def test_downloads_and_the_guard_read_no_proxy_alike(monkeypatch, listed, url, direct):
    settings = {"HTTPS_PROXY": "http://127.0.0.1:9", "NO_PROXY": listed}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert (proxy_for(origin_of(url)) is None) == direct
    assert (Upstream(settings).proxy_for(origin_of(url)) is None) == direct
