"""Where a request really goes, and whether a secret may go with it."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from datamgr.catalog.addresses import redact
from datamgr.errors import TransferError, UsageError

_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def is_private(self) -> bool:
        """Whether nobody on the way can read what is sent."""
        return self.scheme == "https" or self.is_loopback


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def origin_of(url: str) -> Origin:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname:
            return Origin(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])
    raise UsageError("An address is not a valid http:// or https:// one. Check the recipe and [rewrite].")


def shown(url: str, asked: str = "") -> str:
    """An address that is fit for a message, even if a server chose it."""
    text = redact(url, asked)[:300]
    return text if text.isprintable() else "".join(filter(str.isprintable, text))


class Routes:
    def __init__(self, rewrite: Mapping[str, str]) -> None:
        self._rules = sorted(rewrite.items(), key=lambda rule: -len(rule[0]))

    def rewritten(self, url: str) -> str:
        for prefix, target in self._rules:
            if prefix.endswith("/") and url == prefix[:-1]:
                return target.removesuffix("/")
            if not url.startswith(prefix):
                continue
            rest = url[len(prefix) :]
            if prefix.count("/") == 2 and rest[:1] not in ("", "/", "?", "#"):
                continue  # example.org is no prefix of example.org.uk
            if target.startswith(prefix) and url.startswith(target):
                return url  # a mirror under the address that it replaces, reached by a redirect
            if prefix.endswith("/"):
                return f"{target.removesuffix('/')}/{rest}"
            return target.removesuffix("/") + rest if rest.startswith("/") else target + rest
        return url

    def may_rewrite(self, host: str) -> bool:
        return any(urlsplit(prefix).hostname == host for prefix, _ in self._rules)

    def belongs(self, url: str, source: str) -> bool:
        """Whether `url`, once rewritten, reaches the source's own origin."""
        home = origin_of(self.rewritten(source.rstrip("/") + "/"))
        # One mirror may stand in for several sites; a request meant for another gets no secret.
        return origin_of(self.rewritten(url)) == home and origin_of(url) in (home, origin_of(source))

    def redirected(self, sent_to: str, location: str, asked: str = "") -> str:
        """The next address, before any rewrite. The chain began at `asked`."""

        def refusal(where: str, advice: str = "") -> TransferError:
            return TransferError(f"{shown(sent_to, asked)} redirects {where}. It was not followed.{advice}")

        try:
            url = urljoin(sent_to, location)
            source, target = origin_of(sent_to), origin_of(url)
        except (ValueError, UsageError):
            raise refusal("to something that is not a web address") from None
        if self.rewritten(url) == url:
            if target.is_loopback and not source.is_loopback:
                raise refusal("to this machine")
            if source.scheme == "https" and not target.is_private:
                advice = " If you trust that address, use it in the recipe."
                raise refusal(f"from HTTPS to plain HTTP ({shown(url, asked)})", advice)
        return url
