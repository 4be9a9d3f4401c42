"""A copy that the user already has: found in their folder, and recorded there. Nothing in it is written."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from datamgr.catalog.addresses import base_name
from datamgr.catalog.origins import ChecksumList, SourceSpec
from datamgr.catalog.pins import FilePin
from datamgr.catalog.tables import find_path, spans
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError, UsageError, require_text
from datamgr.fetching.options import awaits_adoption
from datamgr.fetching.plan import Candidate, HeldCopy, Note, Plan, Request, Verified
from datamgr.network import connect, open_client
from datamgr.sources.checksums import CHECKSUMS
from datamgr.sources.interface import RemoteFile
from datamgr.sources.physionet.project import files_in_checksums
from datamgr.sources.url import named_files
from datamgr.store import folders
from datamgr.store.files import FileRecord, listing_digest, path_digest
from datamgr.store.hashing import digest_all, digest_file
from datamgr.store.holdings import Bystanders
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import own_files, printable

# As wget lays a project out, or as its zip unpacks.
_PROJECT_FOLDER = re.compile(r"(?:/files/(?P<slug>[^/]+)/|[/_-]v?)(?P<version>\d{1,3}(?:\.\d{1,3}){1,2})$")


class Located(NamedTuple):
    given: Path
    root: Path  # the folder that holds the dataset
    present: list[str]  # every file within the root
    offered: list[RemoteFile]  # what the dataset consists of
    places: dict[str, str]  # where each of those that was found is, within the root
    warnings: list[str]


def locate(request: Request, path: Path) -> Located:
    given = Path(os.path.abspath(os.path.expanduser(path)))
    folder, present = _contents(request, given)
    source, pins = request.source, request.dataset.pins.files_at(request.source.id)
    project, root, warnings = source.checksum_list, "", []
    if project and (lists := [p for p in present if f"/{p}".endswith(f"/{CHECKSUMS}")]):
        root, offered = _by_checksums(project, folder, lists)
        if not request.options.repin:
            warnings = _require_this_project(request, project, folder / root, offered)
        there = set(present)
        found = {file.path: root + file.path for file in offered if root + file.path in there}
    elif offered := named_files(source) or _files_in_recipe(request, present):
        if project:
            warnings.append(
                f"the folder has no {CHECKSUMS}, so its files were checked against our pins alone."
            )
        by_name = defaultdict(list)
        for one in present:
            by_name[posixpath.basename(one).lower()].append(one)
        sought = ((f.path, _find(f, pins.get(f.path), folder, by_name, present)) for f in offered)
        found = {path: place for path, place in sought if place}
        root = _common_root(found)
    elif project:
        raise UsageError(
            f"{folder} has no {CHECKSUMS}, which says what the project consists of. Nothing was recorded."
        )
    else:
        offered, found = [RemoteFile(p, "") for p in sorted({*present, *pins})], {p: p for p in present}
    require_text(str(folder / root))
    inside = [one[len(root) :] for one in present if one.startswith(root)]
    places = {name: place[len(root) :] for name, place in found.items()}
    return Located(given, folder / root, inside, offered, places, warnings)


def size_of(file: str | Path) -> int:
    try:
        return os.path.getsize(file)
    except OSError:
        return 0


def _contents(request: Request, given: Path) -> tuple[Path, list[str]]:
    if given.is_file():
        return given.parent, [given.name]
    if not given.is_dir():
        raise UsageError(f"There is no folder {given}. Nothing was recorded.")
    if given == request.dataset.managed:  # the way back from a lost manifest DB
        return given, sorted(path for path in folders.walk(given) if not path.startswith("built/"))
    if given.resolve().is_relative_to(request.workspace.home.folder("data", "").resolve()):
        raise UsageError(f"{given} is a folder that datamgr keeps for another dataset. Nothing was recorded.")
    present = sorted(own_files(request.workspace, given))
    if not present:
        raise UsageError(f"{given} has no files. Nothing was recorded.")
    return given, present


def _files_in_recipe(request: Request, present: list[str]) -> list[RemoteFile]:
    """The files that the recipe knows of, where the source's own list is not at hand."""
    dataset, source = request.dataset, request.source
    if not source.lists_files:
        return []
    names = []
    for table in dataset.recipe.tables_at(source):
        found = find_path(table.file, present)
        if found and spans(table.file, found):
            names += found
        elif found or not table.optional:
            names.append(table.file)
    pinned = list(dataset.pins.files_at(source.id))
    wanted = [path for name in source.wanted_files for path in _paths_meant_by(name, present)]
    others = [name for name in dict.fromkeys(names + wanted) if not find_path(name, pinned)]
    return [RemoteFile(path, "", **source.other_hashes(path)) for path in pinned + others]


def _paths_meant_by(name: str, present: list[str]) -> list[str]:
    """A folder or a glob means the files that are in it, without any folders that lie above."""
    folder = f"/{name.strip('/')}/"
    within = [folder[1:] + path.partition(folder)[2] for path in (f"/{p}" for p in present) if folder in path]
    return within or [path for path in present if path != name and fnmatchcase(path, name)] or [name]


def _by_checksums(source: ChecksumList, folder: Path, lists: list[str]) -> tuple[str, list[RemoteFile]]:
    project, version, address = source
    ours = [path for path in lists if f"/{path}".endswith(f"/{project}/{version}/{CHECKSUMS}")]
    ours = ours or [path for path in lists if project in path and version in path] or lists
    nearest = [path for path in ours if path.count("/") == min(path.count("/") for path in ours)]
    if len(nearest) > 1:
        raise UsageError(f"{folder} holds several projects. Name the folder of {project} {version}.")
    offered = files_in_checksums((folder / nearest[0]).read_bytes(), address)
    offered.append(RemoteFile(CHECKSUMS, address + CHECKSUMS, role="checksums"))
    return nearest[0][: -len(CHECKSUMS)], offered


def _require_this_project(
    request: Request, ours: ChecksumList, root: Path, offered: list[RemoteFile]
) -> list[str]:
    """A list of checksums agrees with its own folder, whichever project that is. Gives any warning."""
    pins, paths = request.dataset.pins.files_at(request.source.id), [file.path for file in offered]
    if any(path in pins and pins[path].sha256 == sha256 for path, sha256 in _hashes(offered).items()):
        return []
    tables = [table for table in request.dataset.recipe.tables_at(request.source) if not table.optional]
    named = _PROJECT_FOLDER.search(root.resolve().as_posix())
    slug, version = (named["slug"], named["version"]) if named else (None, None)
    if slug and slug.lower() != ours.project.lower():
        why = f"by its path it is the project {slug}"
    elif version and version != ours.version:
        why = f"by its path it is version {version}"
    elif tables and not any(find_path(table.file, paths) for table in tables):
        why = f"its {CHECKSUMS} lists none of that project's tables, such as {tables[0].file}"
    elif request.dataset.holding:
        return []
    elif listed := _listed_by_source(request):
        if listed == _hashes(offered):
            return []
        why = f"its {CHECKSUMS} is not the one that PhysioNet has for that version"
    elif version:
        return []
    elif not (request.dataset.shipped or request.options.locked or pins):
        raise UsageError(
            f"Nothing shows that {root} is version {ours.version}: its path names none, and PhysioNet's list "
            "could not be had. Nothing was recorded. Log in and try again or, if you have looked and it is "
            "that version, give --repin REASON."
        )
    else:
        return [
            f"nothing here shows that this is version {ours.version}. To compare it with the source's "
            f"own list, run: datamgr fetch {request.dataset.unambiguous_name} --refresh"
        ]
    raise UsageError(
        f"{root} is not {ours.project} {ours.version}: {why}. Nothing was recorded. Adopt it under a recipe "
        "for what it is or, if you have looked and it is the right data, give --repin REASON."
    )


def _listed_by_source(request: Request) -> dict[str, str | None]:
    """Asked only for an added project, of which no pin or count tells one edition from another."""
    if not (request.dataset.shipped or request.options.locked):
        with suppress(DatamgrError), open_client(request.workspace, request.progress, retry=False) as client:
            return _hashes(connect(request.workspace, request.source, client).listing().files)
    return {}


def _hashes(files: list[RemoteFile]) -> dict[str, str | None]:
    return {file.path: file.sha256 for file in files if file.role == "data"}


def _find(
    file: RemoteFile, pin: FilePin | None, folder: Path, by_name: dict[str, list[str]], present: list[str]
) -> str | None:
    """The place of one file: by its pinned hash, or else by the longest match with the end of its path."""
    names = {posixpath.basename(file.path).lower(), base_name(file.url).lower()}
    candidates = [place for name in names for place in by_name.get(name, ())]
    if pin and len(candidates) != 1:
        # A browser may have renamed it, or several datasets' files may share its name.
        sized = candidates or [place for place in present if size_of(folder / place) == pin.bytes]
        for place in sized:
            if digest_file(folder / place).sha256 == pin.sha256:
                return place
    wanted = unquote(urlsplit(file.url).path) or file.path
    scores = {place: max(_shared_tail(place, wanted), _shared_tail(place, file.path)) for place in candidates}
    best = [place for place, score in scores.items() if score == max(scores.values())]
    if file.path in best:
        return file.path
    if len(best) > 1 and file.role == "data":
        raise UsageError(
            f"{folder} has several files that could be {file.path}, such as {best[0]} and {best[1]}. "
            "Nothing was recorded. Name a folder that holds just one."
        )
    if len(best) != 1:
        return None
    # `dev/key.json` is not `test/key.json`.
    in_other_folder = "/" in file.path and "/" in best[0] and scores[best[0]] == 1 and len(by_name) > 1
    return None if in_other_folder and not pin else best[0]


def _shared_tail(one: str, other: str) -> int:
    pairs = zip(reversed(one.lower().split("/")), reversed(other.lower().split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _common_root(found: dict[str, str]) -> str:
    roots = [
        place[: -len(path)] if f"/{place}".endswith(f"/{path}") else place[: place.rfind("/") + 1]
        for path, place in found.items()
    ]
    shared = posixpath.commonpath(roots) if roots else ""
    return shared and f"{shared}/"


class FolderChanges(NamedTuple):
    new: list[RemoteFile]  # to be verified and recorded
    added: int  # how many joined the folder after it was recorded
    left_behind: list[str]  # in the copy that this replaces, and not here
    missing: list[str]
    findings: list[Finding]


def local_place(workspace: Workspace, dataset: Dataset, source: SourceSpec) -> Path:
    """The recipe's folder or, where it names none, what was adopted."""
    if source.local_folder:
        file = workspace.catalog.files.get(dataset.ref, workspace.home.config)
        return file.parent / os.path.expanduser(source.local_folder)
    if awaits_adoption(dataset, source.id):
        raise UsageError(
            f"its recipe has hashes and no address. Get a copy, then run: datamgr adopt {dataset.ref} PATH"
        )
    bystanders = workspace.store.bystanders.get(dataset.ref)
    if bystanders and bystanders.everything:  # a single file was adopted
        for record in workspace.store.files.of(dataset.ref):
            if record.location:
                return Path(dataset.locate(record))
    return dataset.folder


def files_in_doubt(request: Request, held: HeldCopy) -> list[FileRecord]:
    """The user's files whose change `--repin` is to take, or whose pin came after they were recorded."""

    def is_in_doubt(file: FileRecord) -> bool:
        if file.path in held.damaged:
            return bool(request.options.repin)
        pin = held.expectations.pins.get(file.path)
        return pin is not None and pin.sha256 != file.sha256 and file.evidence not in ("repinned", "locked")

    adopted = (file for file in held.records.values() if file.location is not None)
    return [file for file in adopted if request.selection.includes(file) and is_in_doubt(file)]


def hash_again(dataset: Dataset, records: list[FileRecord]) -> tuple[list[Candidate], list[str]]:
    """The files as they are now, and the paths of those that are missing."""
    found, missing = [], []
    for record in records:
        digest = digest_file(file := Path(dataset.locate(record)))
        if digest.problem == "missing":
            missing.append(record.path)
        elif not digest.problem:
            listed = RemoteFile(record.path, record.url or "", role=record.role)
            sha256, size, mtime_ns, *_ = digest
            found.append(Candidate(listed, file, sha256, size, mtime_ns, record.location))
    return found, missing


def compare_folder(request: Request, held: HeldCopy, plan: Plan, located: Located) -> FolderChanges:
    """The folder's files beside those on record, by name alone."""
    earlier, reason = _earlier_contents(request, held), request.options.repin
    unrecorded = [file for file in plan.chosen if file.path not in held.records]
    new = [file for file in unrecorded if file.path in located.places]
    added = [] if earlier is None else [file.path for file in new if file.path not in earlier]
    left_behind = sorted(earlier - located.places.keys()) if earlier and held.replacing else []
    known = held.expectations.gone | located.places.keys()
    missing = [file.path for file in unrecorded if file.role == "data" and file.path not in known]
    if reason:
        return FolderChanges(new, len(added), left_behind, missing, [])
    message = "has been added since the folder was recorded."
    extra = [request.finding("extra", message, printable(path)) for path in added]
    missing = list(dict.fromkeys(missing + left_behind))
    return FolderChanges([] if added else new, len(added), left_behind, missing, extra)


def hash_files(
    request: Request, held: HeldCopy, located: Located, files: list[RemoteFile]
) -> Iterator[Candidate | Note]:
    root = f"{located.root}{os.sep}"
    places = {file.path: root + located.places[file.path] for file in files}
    is_users_folder = bool(held.holding.folder)  # or else it is datamgr's own, after a lost manifest DB
    if unfit := next((path for path in places if not path.isascii() and printable(path) != path), None):
        raise UsageError(
            f"The name {printable(unfit)} is not valid text. Nothing was recorded. Rename the file."
        )
    if held.replacing and is_users_folder:
        inside = os.path.realpath(request.dataset.managed) + os.sep
        if link := next((p for p in places.values() if os.path.realpath(p).startswith(inside)), None):
            raise UsageError(f"{link} is a link to the copy that it would replace. Nothing was changed.")
    sized = [(file, places[file.path], size_of(places[file.path])) for file in files]
    progress, task = request.progress, f"Checking {request.dataset.name}"
    with progress.task(task, sum(size for _, _, size in sized)):
        for file, digest in digest_all(sized, progress, task, jobs=request.options.jobs, keep_small=True):
            if digest.problem:
                yield request.finding("unreadable", f"cannot be read: {digest.problem}.", file.path)
                continue
            sha256, size, mtime_ns, _, content = digest
            location = located.places[file.path] if is_users_folder else None
            yield Candidate(file, places[file.path], sha256, size, mtime_ns, location, content=content)


def check_listing(request: Request, passed: Sequence[Verified]) -> list[Note]:
    """Hold the folder to the one digest that a lock file gives in place of its files' names."""
    pin = next((pin for pin in request.dataset.pins.listings if pin.source == request.source.id), None)
    if pin is None:
        return []
    found = listing_digest((one.candidate.listed.path, one.candidate.sha256) for one in passed)
    if found == pin.sha256:
        return []
    if request.options.repin:
        return [{"listing": found, "expected": pin.sha256, "reason": request.options.repin}]
    message = (
        f"the listing of {counted(len(passed), 'file')} does not have the expected digest: a file is "
        f"changed, missing, extra or named otherwise.\n  expected {pin.sha256}\n  found    {found}"
    )
    return [request.finding("mismatch", message)]


def record_bystanders(request: Request, held: HeldCopy, located: Located) -> list[str]:
    """The folder's other files, so that `verify` does not call them extra. Gives a warning of them."""
    ours, is_one_file = {file.location for file in held.records.values()}, located.given.is_file()
    others = [path_digest(path) for path in located.present if path not in ours]
    if (others or is_one_file) and held.holding.folder:
        bystanders = Bystanders(digests=others, everything=is_one_file)
        request.workspace.store.bystanders.put(request.dataset.ref, bystanders)
    return [f"{counted(len(others), 'other file')} in the folder did not belong to it."] if others else []


def ask_for_declared(request: Request) -> str | None:
    """The licence and tier of access that the source states, if it can be reached."""
    with suppress(DatamgrError), open_client(request.workspace, request.progress, retry=False) as client:
        return connect(request.workspace, request.source, client).declared()
    return None


def _earlier_contents(request: Request, held: HeldCopy) -> set[str] | None:
    """Where a folder says what the dataset is, a file that joins or leaves it later is a change."""
    old = request.dataset.holding
    if old is None or not old.complete or old.include:
        return None
    if old.origin != "local" or old.source != request.source.id:
        return None
    files = request.workspace.store.files.of(old.dataset) if held.replacing else held.records.values()
    return {file.path for file in files if file.location is not None}
