"""Hosts, as people write them in a config or a written basis."""

import ipaddress
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


def check_host(text: str) -> str:
    """One host. A port, or the rest of a pasted address, is dropped."""
    text = text.strip()
    with suppress(ValueError):
        return str(ipaddress.ip_address(text))
    with suppress(ValueError):
        host = (urlsplit(text if "://" in text else f"//{text}").hostname or "").rstrip(".")
        if ":" in host:
            return str(ipaddress.ip_address(host))
        if _NAME.fullmatch(host := host.encode("idna").decode()):
            return host
    raise ValueError("is not the name or address of one host")


def check_hosts(text: str) -> str:
    """One host, perhaps with a port; a *.domain; a network; or a Unix socket's path."""
    text = text.strip()
    if text.startswith(("/", "@")):
        return text
    if text.startswith(("*.", ".")):
        return "*." + check_hosts(text.partition(".")[2])
    if re.fullmatch(r"[\d.]+/\d+|[0-9a-fA-F:]*:[0-9a-fA-F:]*/\d+", text):
        return str(ipaddress.ip_network(text, strict=False))
    host = check_host(text)
    if ":" in host and "[" not in text:
        return host
    try:
        port = urlsplit(text if "://" in text else f"//{text}").port
    except ValueError:
        raise ValueError("has a port that is no number up to 65535") from None
    return f"{f'[{host}]' if ':' in host else host}:{port}" if port else host


def covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry that `check_hosts` gave takes in this host and port."""
    entry, only_port = _split_port(entry)
    if only_port not in (0, port):
        return False
    if "/" in entry:
        with suppress(ValueError):
            return ipaddress.ip_address(host) in ipaddress.ip_network(entry)
    return host.endswith(entry[1:]) if entry.startswith("*.") else host == entry


def is_within(entry: str, wider: str) -> bool:
    """Whether one entry that `check_hosts` gave takes in nothing that the other does not."""
    if entry.startswith("/"):
        return wider.startswith("/") and Path(os.path.realpath(entry)).is_relative_to(os.path.realpath(wider))
    if "/" in entry and not entry.startswith("@"):
        network = ipaddress.ip_network(entry)
        return covers(wider, str(network[0]), 0) and covers(wider, str(network[-1]), 0)
    return entry == wider or (not entry.startswith("@") and covers(wider, *_split_port(entry)))


def _split_port(entry: str) -> tuple[str, int]:
    """The port is 0 where there is none."""
    found = re.fullmatch(r"\[(.*)\]:(\d+)|([^:]*):(\d+)", entry)
    return (found[1] or found[3], int(found[2] or found[4])) if found else (entry, 0)
