"""Web addresses: which are acceptable, which hold a secret, and which name the same thing."""

import hashlib
import posixpath
import re
from typing import Annotated
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import AfterValidator

# Any other query might be a signature under a name that we do not know.
_HARMLESS_PARAMETERS = frozenset({"dl", "download", "export", "format", "page", "raw", "ref", "version"})
_PLAIN = re.compile(r"https?://[a-z0-9][\w.:/%~+-]*", re.ASCII)
_GITHUB_FILE = re.compile(r"github\.com/([^/]+/[^/]+)/(?:raw|blob)/")
DRIVE_ID = r"[A-Za-z0-9_-]+"
MASKED = "redacted-"
_DRIVE = re.compile(
    r"https?://(?:drive|docs|drive\.usercontent)\.google\.com/"
    rf"(?:[^?#]*/(?:d(?:/e)?|folders)/|[^?#]*\?(?:[^#]*&)?id=)({DRIVE_ID})",
    re.IGNORECASE,
)


def check_address(text: str) -> str:
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:  # whose own message quotes what may be a password
        raise ValueError("must have a valid host and port") from None
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        raise ValueError("must be an http:// or https:// address")
    if parts.username is not None:
        raise ValueError("must not hold a user name or password")
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("must not hold a control character")
    return text


Address = Annotated[str, AfterValidator(check_address)]


def drive_id(url: str) -> str | None:
    match = _DRIVE.match(url)
    return match[1] if match else None


def masked(secret_id: str) -> str:
    """Tells one id from another, and opens nothing."""
    if secret_id.startswith(MASKED):
        return secret_id
    return MASKED + hashlib.sha256(secret_id.encode()).hexdigest()[:16]


def is_redacted(url: str) -> bool:
    return url.endswith("?redacted") or (drive_id(url) or "").startswith(MASKED)


def is_signed(url: str) -> bool:
    """Whether the address may be a secret in itself, as a pre-signed link is."""
    parameters = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    return bool(drive_id(url)) or any(name.lower() not in _HARMLESS_PARAMETERS for name, _ in parameters)


def redact(url: str, asked: str = "") -> str:
    """The address as it may be shown, logged or stored. `asked` led to it, by a rewrite or a redirect."""
    if (secret := drive_id(asked)) and not _DRIVE.match(url):
        url = url.replace(f"/{secret}", f"/{masked(secret)}")
    if match := _DRIVE.match(url):
        path = urlsplit(url).path.replace(match[1], masked(match[1]))
        query = "" if MASKED in path else f"id={masked(match[1])}"
        return urlsplit(url)._replace(path=path, query=query, fragment="").geturl()
    if not url or _PLAIN.fullmatch(url):  # as most are, and taking one apart is slow
        return url
    parts = urlsplit(url)
    query = "redacted" if is_signed(url) else parts.query
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment="").geturl()


def base_name(url: str) -> str:
    return unquote(urlsplit(url).path).rstrip("/").rpartition("/")[2]


def identity(url: str) -> str:
    """One spelling for the many that reach the same file."""
    if file := drive_id(url):
        return f"drive:{masked(file)}"
    parts = urlsplit(url)
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/")).rstrip("/")
    host = (parts.hostname or "").rstrip(".").removeprefix("www.")
    return _GITHUB_FILE.sub(r"raw.githubusercontent.com/\1/", (host + path).lower())
