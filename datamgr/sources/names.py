"""The names of a source's files: which of them a recipe means, and making a server's choice safe."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from email.message import Message
from email.utils import collapse_rfc2231_value
from fnmatch import fnmatchcase
from typing import Literal

from datamgr.catalog.base import check_relative_path
from datamgr.catalog.paperwork import has_licence_role
from datamgr.errors import GoneError, TransferError
from datamgr.sources.interface import RemoteFile

LONGEST_NAME = 200  # bytes; most file systems take 255

_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)\d) *(\.|$)", re.IGNORECASE)


def role_of(path: str) -> Literal["data", "licence"]:
    return "licence" if has_licence_role(path) else "data"


def chosen_paths(paths: Iterable[str], wanted: Sequence[str], where: str, *, ends: bool = True) -> set[str]:
    """Each of `wanted` is a path, a folder, the end of a path or a glob. The licence always comes."""
    listed = {path for path in paths if posixpath.basename(path) != "Icon\r"}  # macOS's folder icon
    if not listed:
        raise GoneError(f"{where} holds no files.")
    chosen = {path for path in listed if not wanted or role_of(path) == "licence"}
    for name in (one.strip("/") for one in wanted):
        found = (
            {name} & listed
            or {path for path in listed if path.startswith(f"{name}/")}
            or {path for path in listed if (ends and path.endswith(f"/{name}")) or fnmatchcase(path, name)}
        )
        if not found:
            raise GoneError(
                f"{where} has no file {name!r}. It may have been renamed: correct the source's `files` "
                "in the recipe, or name an earlier version."
            )
        chosen |= found
    for path in chosen:
        try:
            check_relative_path(path)
        except ValueError as error:
            raise TransferError(
                f"{where} lists {path[:200]!r}, but a path {error}. Nothing was downloaded. Leave it out "
                "by the source's `files` in the recipe."
            ) from None
    return chosen


def chosen_files(files: Sequence[RemoteFile], wanted: Sequence[str], where: str) -> list[RemoteFile]:
    files = with_unique_paths(files)
    chosen = chosen_paths((file.path for file in files), wanted, where)
    return [replace(file, role=role_of(file.path)) for file in files if file.path in chosen]


def with_unique_paths(files: Sequence[RemoteFile]) -> list[RemoteFile]:
    """Drive and figshare let two files share a name. The later one is numbered, before its suffixes."""
    taken, apart = set(), []
    for file in files:
        folder, name = posixpath.split(file.path)
        stem, dot, suffixes = name.partition(".")
        path, number = file.path, 1
        while path.lower() in taken:
            number += 1
            path = posixpath.join(folder, f"{stem} ({number}){dot}{suffixes}")
        taken.add(path.lower())
        apart.append(replace(file, path=path))
    return apart


def safe_name(name: str) -> str:
    """One part of a path that is visible, and valid on any platform."""
    name = re.sub(r'[<>:"|?*/\\]', "_", "".join(filter(str.isprintable, name))).strip(". ")
    if len(name.encode()) > LONGEST_NAME:
        name = name.encode()[: LONGEST_NAME - 64].decode(errors="ignore") + name[-16:]
    return f"_{name}" if not name or _DEVICE.match(name) else name


def safe_path(path: str) -> str:
    return "/".join(safe_name(part) for part in path.split("/") if part.strip(". ")) or "_"


def attachment_name(disposition: str) -> str | None:
    """As RFC 6266 asks, `filename*` is preferred, and any folders are dropped."""
    header = Message()
    header["Content-Disposition"] = disposition
    values = [value for key, value in header.get_params([], "Content-Disposition") if key == "filename"]
    best = max(values, key=lambda value: isinstance(value, tuple), default="")
    name = re.split(r"[/\\]", collapse_rfc2231_value(best))[-1]
    return safe_name(name) if name.strip(". ") else None
