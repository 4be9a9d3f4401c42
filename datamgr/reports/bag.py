"""Writing a BagIt 1.0 bag (RFC 8493), as a folder or a zip, so that a kill leaves all of it or none."""

import glob
import hashlib
import io
import os
import re
import shutil
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from types import MappingProxyType
from typing import IO

from datamgr.catalog.base import check_relative_path
from datamgr.errors import UsageError
from datamgr.store.log import now
from datamgr.store.private_files import sync_folder
from datamgr.version import VERSION

DECLARATION = b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
_BLOCK = 1 << 20
_COMPRESSED = (".gz", ".zip", ".bz2", ".xz", ".zst", ".xlsx", ".parquet", ".png", ".jpg", ".jpeg", ".pdf")
# A percent sign is escaped only where it could be misread, since the common validators never unescape one.
_NEEDS_ESCAPE = re.compile(r"%(?=25|0[AaDd])")

Content = Path | bytes
_Opener = Callable[[str], AbstractContextManager[IO[bytes]]]


def write_bag(
    dest: Path,
    payload: Iterable[tuple[str, Content]],
    info: Mapping[str, str],
    *,
    tags: Mapping[str, bytes] = MappingProxyType({}),
    as_zip: bool = False,
    before_publishing: Callable[[dict[str, str]], None] | None = None,
    seal: Callable[[bytes], Mapping[str, bytes]] | None = None,
) -> dict[str, str]:
    """Returns each payload path (as given, without `data/`) with the SHA-256 of the bytes that were copied.

    `before_publishing` gets the same, and may raise to abandon the bag. `seal` gets the tag manifest, and
    returns the files that cannot be listed in it, such as its signature.
    """
    require_vacant(dest)
    with staging(dest) as built:
        with _zip(built, dest.stem) if as_zip else _folder(built) as create:
            digests, total_bytes = {}, 0
            for path, content in _distinct(payload):
                digests[path], length = _copy(create, f"data/{path}", content)
                total_bytes += length
            labels = {"Bagging-Date": str(now().date()), "Bag-Software-Agent": f"datamgr {VERSION}"}
            tag_files = {
                **tags,
                "bagit.txt": DECLARATION,
                "bag-info.txt": _labels({**labels, **info, "Payload-Oxum": f"{total_bytes}.{len(digests)}"}),
                MANIFEST: _manifest({f"data/{path}": digest for path, digest in digests.items()}),
            }
            listing = _manifest(
                {path: _copy(create, path, content)[0] for path, content in _distinct(tag_files.items())}
            )
            for path, content in {TAG_MANIFEST: listing, **(seal(listing) if seal else {})}.items():
                _copy(create, path, content)
        if before_publishing:
            before_publishing(digests)
    return digests


def require_vacant(dest: Path) -> None:
    if os.path.lexists(dest) and (not dest.is_dir() or any(dest.iterdir())):
        raise UsageError(f"{dest} already exists. Nothing was written. Name a new or empty folder.")
    # The finished folder takes this one's place, which would strand a shell in it, and cannot cross a mount.
    if dest.is_dir() and (dest.samefile(".") or os.path.ismount(dest)):
        raise UsageError(f"{dest.absolute()} is in use. Nothing was written. Name a new folder inside it.")


@contextmanager
def staging(dest: Path) -> Iterator[Path]:
    """A hidden path to build at, which becomes `dest` if the block ends well."""
    from filelock import FileLock

    final = dest.resolve()
    # Missing parents are made last, so that an abandoned bag leaves nothing at all.
    existing_parent = next(parent for parent in final.parents if parent.exists())
    prefix = f".{final.name[:40]}.datamgr-partial-"
    for leftover in existing_parent.glob(f"{glob.escape(prefix)}*"):
        with suppress(OSError):  # includes the timeout, which means that its writer is alive
            with FileLock(leftover / "lock", timeout=0):
                pass
            shutil.rmtree(leftover)
    work = Path(tempfile.mkdtemp(prefix=prefix, dir=existing_parent))
    try:
        with FileLock(work / "lock"):
            yield work / "bag"
            require_vacant(dest)
            final.parent.mkdir(parents=True, exist_ok=True)
            if final.is_dir():
                final.rmdir()
            os.rename(work / "bag", final)
            sync_folder(final.parent)
    finally:
        shutil.rmtree(work, ignore_errors=True)


@contextmanager
def _folder(root: Path) -> Iterator[_Opener]:
    def create(path: str) -> IO[bytes]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        return (root / path).open("xb")

    (root / "data").mkdir(parents=True)
    yield create


@contextmanager
def _zip(file: Path, top: str) -> Iterator[_Opener]:
    def create(path: str) -> IO[bytes]:
        member = zipfile.ZipInfo(f"{top}/{path}", time.localtime()[:6])
        member.external_attr = 0o100644 << 16
        if not path.lower().endswith(_COMPRESSED):
            member.compress_type = zipfile.ZIP_DEFLATED
        return archive.open(member, "w", force_zip64=True)

    with zipfile.ZipFile(file, "x") as archive:
        archive.mkdir(f"{top}/data", 0o755)
        yield create


def _distinct(files: Iterable[tuple[str, Content]]) -> Iterator[tuple[str, Content]]:
    seen = set()
    for path, content in files:
        try:
            check_relative_path(path)
        except ValueError as error:
            raise UsageError(f"A file's name in a bag {error}. Nothing was written.") from None
        if path in seen:
            raise UsageError(f"Two files would be called {path} in the bag. Nothing was written.")
        seen.add(path)
        yield path, content


def _copy(create: _Opener, path: str, content: Content) -> tuple[str, int]:
    digest, length = hashlib.sha256(), 0
    source = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
    with source, create(path) as target:
        while block := source.read(_BLOCK):
            digest.update(block)
            target.write(block)
            length += len(block)
    return digest.hexdigest(), length


def _labels(info: Mapping[str, str]) -> bytes:
    # A line break in a user's text would otherwise start a label of its own.
    lines = (f"{label}: {' '.join(value.split())}\n" for label, value in info.items())
    return "".join(lines).encode(errors="replace")


def _manifest(digests: Mapping[str, str]) -> bytes:
    lines = (f"{digest}  {_NEEDS_ESCAPE.sub('%25', path)}\n" for path, digest in sorted(digests.items()))
    return "".join(lines).encode()
