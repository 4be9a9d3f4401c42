"""From the links that were given to `add` to a recipe's sources, without a request."""

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from datamgr.catalog.addresses import base_name, check_address, drive_id, redact
from datamgr.catalog.origins import SPECS
from datamgr.errors import UsageError

Keys = dict[str, Any]

_DOI = re.compile(r"(?:doi:\s*|(?:https?://)?(?:dx\.|www\.)?doi\.org/)?(10\.\d{4,9}/[^\s?#]+)", re.IGNORECASE)
# Such as `content`, `6qdas` and `get.php`, but not `LICENSE` or `RECORDS`.
_NO_FILE_NAME = re.compile(r"(?![A-Z][A-Z0-9_-]*$)[^.]*|.*\.(?i:php|aspx?|ashx|jsp|cgi)")
# From before the Hub's datasets had owners. It redirects these pages to their present names.
_OWNERLESS = re.compile(
    r"(?i)(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/datasets/[\w.-]+"
    r"(?:/(?:tree|blob)/main(?:/[^?#]*)?|/viewer/[^?#]+)?/?(?:[?#].*)?"
)


def doi_in(text: str) -> str | None:
    match = _DOI.fullmatch(re.sub("(?i)%2F", "/", text.strip()))
    return unquote(match[1]) if match else None


def as_meant(text: str) -> str:
    """A DOI or a known host's link, without the punctuation of the sentence that it was copied from."""
    if os.path.exists(os.path.expanduser(text)):
        return text
    bare = re.sub(r"^[<(\[](.*)[>)\]]$", r"\1", text.strip().rstrip(".,;")).rstrip(".,;")
    if doi_in(bare):
        return bare
    link = bare if "://" in bare else f"https://{bare}"
    return link if drive_id(link) or known_kind(link) or _OWNERLESS.fullmatch(link) else text


def forwarding_address(text: str) -> str | None:
    """Where to ask, for a link that does not itself say which dataset it leads to."""
    if _OWNERLESS.fullmatch(text):
        return text
    doi = doi_in(text)
    return f"https://doi.org/{quote(doi)}" if doi and not known_kind(text) else None


def known_kind(text: str) -> Keys | None:
    if _OWNERLESS.fullmatch(text):
        return None
    if "doi.org/" in text.lower() and (doi := doi_in(text)):
        text = f"doi:{doi}"
    found = ({"kind": kind, **keys} for kind, spec in SPECS.items() if (keys := spec.from_link(text)))
    return next(found, None)


def sources_of(given: Sequence[str], *, asking: bool = False, hashed: bool = False) -> list[Keys]:
    """Addresses make one source together. A site that hosts copies is a mirror of any source beside it.

    A link straight to a file stays a plain address, unless its source is to be asked for its terms. A link to
    a file's page becomes one too, where it has a hash or stands beside links to other places.
    """
    given = [as_meant(text) for text in given]
    direct = [text for text in given if not asking and _file_address(text) == text and not _is_unnamed(text)]
    parsed = _merged([(None if text in direct else known_kind(text)) or _plain(text) for text in given])
    if hashed or len(_official(parsed)) > 1 or (direct and any(map(_file_address, set(given) - set(direct)))):
        plain = [(text, _file_address(text)) for text in given]
        parsed = _merged([_plain(url) if url else known_kind(text) or _plain(text) for text, url in plain])
    official = _official(parsed)
    if len(official) > 1:
        raise UsageError("Give addresses, or one folder, or one project. Nothing was written.")
    first, *mirrors = official + [spec for spec in parsed if _hosts_copies(spec)]
    for number, mirror in enumerate(mirrors, 1):
        mirror |= {"id": mirror["kind"] + (f"-{number}" if number > 1 else ""), "role": "third-party-mirror"}
    return [first, *mirrors]


def _hosts_copies(spec: Keys) -> bool:
    return "kind" in spec and SPECS[spec["kind"]].hosts_copies


def _official(parsed: list[Keys]) -> list[Keys]:
    files = [spec for spec in parsed if "kind" not in spec]
    projects = [spec for spec in parsed if "kind" in spec and not _hosts_copies(spec)]
    return projects + ([_addresses(files)] if files else [])


def _merged(parsed: list[Keys]) -> list[Keys]:
    """Links to several files of one project make one source."""
    merged: list[Keys] = []
    for spec in parsed:
        same = (one for one in merged if "files" in one and {**one, "files": None} == {**spec, "files": None})
        if "files" in spec and (earlier := next(same, None)):
            earlier["files"] = list(dict.fromkeys(earlier["files"] + spec["files"]))
        else:
            merged.append(spec)
    return merged


def _file_address(text: str) -> str | None:
    keys = known_kind(text)
    return SPECS[keys["kind"]].file_address(text) if keys else None


def _is_unnamed(url: str) -> bool:
    name = base_name(url)
    if any(path.rpartition("/")[2] == name for path in (known_kind(url) or {}).get("files", ())):
        return False  # a repository's file may well have no suffix
    return bool(drive_id(url) or _NO_FILE_NAME.fullmatch(name))


def must_ask(problem: str, instead: str = "the page that it opens") -> UsageError:
    return UsageError(
        f"{problem}, and `add` asks nobody when it has --terms. Leave that out, or give {instead}. "
        "Nothing was written."
    )


def _plain(text: str) -> Keys:
    if doi := doi_in(text):
        raise must_ask(f"Only doi.org knows where {doi} leads")
    if _OWNERLESS.fullmatch(text):
        raise must_ask(f"{redact(text)} names no owner")
    if not re.match(r"https?://", text, re.IGNORECASE):
        without_secrets = re.sub(r"(?<=://).*@", "", text).partition("?")[0]
        raise UsageError(
            f"{without_secrets!r} is not a source. Give an http(s) address, a DOI, a folder that exists, "
            "hf://datasets/ORG/REPO or physionet://SLUG/VERSION."
        )
    try:
        check_address(text)
    except ValueError as error:
        raise UsageError(f"An address cannot be used: it {error}. Nothing was written.") from None
    if not base_name(text):
        raise UsageError(f"{redact(text)} does not end in a file's name. Nothing was written.")
    if re.search(r"figshare\.com/(collections|projects)/", text):
        raise UsageError(f"{redact(text)} is a list of articles. Add each by its link. Nothing was written.")
    generated = (known_kind(text) or {}).get("archive") and base_name(text).endswith(".zip")
    return {"url": text} | ({"generated": True} if generated else {})


def _addresses(files: list[Keys]) -> Keys:
    named = _with_distinct_paths([file for file in files if not _is_unnamed(file["url"])])
    if len(named) == len(files):
        return {"kind": "url", "files": named}
    paths = {file["url"]: {"path": file.get("path", base_name(file["url"]))} for file in named}
    return {"kind": "links", "files": [{"url": f["url"], **paths.get(f["url"], {})} for f in files]}


def _with_distinct_paths(files: list[Keys]) -> list[Keys]:
    """Files with the same base name keep as much of their folders as it takes."""
    parts = [unquote(urlsplit(file["url"]).path).strip("/").split("/") for file in files]
    for depth in range(1, max(map(len, parts), default=0) + 1):
        paths = ["/".join(path[-depth:]) for path in parts]
        if len({path.lower() for path in paths}) == len(paths):
            if depth == 1:
                return files
            return [{**file, "path": path} for file, path in zip(files, paths, strict=True)]
    return files
