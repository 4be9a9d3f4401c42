"""How a lock file's dataset differs from the catalog, and how a copy differs from it. It reads nothing."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import Catalog, matching, shadowed_by, shipped_catalog
from datamgr.catalog.lockfile import Lock, LockedDataset, LockedFile
from datamgr.catalog.paperwork import comes_with_any_part
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError
from datamgr.fetching.options import Selection
from datamgr.jama.summary import CASE_PREFIX
from datamgr.store.files import listing_digest
from datamgr.store.folders import is_litter
from datamgr.store.hashing import Digest
from datamgr.words import counted
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import printable

_EXTRA = "is in the copy, but not in the lock file."
_COMMIT = re.compile(r"[0-9a-f]{40}")
_KEPT_PAGE = re.compile(r"pages/\d+\.(html|jama_raw\.json)")


class Deviation(Result):
    """Where a lock departs from the catalog, with the reason that it gives. It is no failure."""

    dataset: str
    version: str
    path: str | None
    expected: str | None
    locked: str | None
    reason: str

    @property
    def sentence(self) -> str:
        was = f", in place of {self.expected}" if self.expected else ""
        what = f"was repinned to {self.locked}{was}" if self.locked else "was acknowledged as gone"
        return f"{self.path or 'a file'} {what}. Reason: {self.reason}"


def finding(entry: LockedDataset, kind: str, message: str, path: str | None = None) -> Finding:
    shown = path and printable(path)
    return Finding(dataset=entry.name, version=entry.version, kind=kind, path=shown, message=message)


def chosen_entries(lock: Lock, names: Sequence[str]) -> list[LockedDataset]:
    refs = [entry.ref for entry in lock.datasets]
    for name in names:
        if not matching(name, refs):
            hint = suggest(name, (entry.name for entry in lock.datasets))
            raise UsageError(f"The lock file has no dataset called {name!r}.{hint}")
    wanted = {ref for name in names for ref in matching(name, refs)}
    return [entry for entry in lock.datasets if not names or entry.ref in wanted]


def describe(entry: LockedDataset) -> list[str]:
    role = entry.source_role.replace("-", " ")
    notes = {
        counted(len(entry.cases), "case"): entry.cases,
        f"a part: {', '.join(entry.include) or 'not named'}": entry.include or entry.unnamed_part,
        f"from the {role} {entry.source}": entry.source_role != "official",
        "hashes alone, met by `adopt`": entry.source_kind == "local" and not entry.step,
        "file names left out": entry.listing,
    }
    return [note for note, applies in notes.items() if applies]


def known_recipe(catalog: Catalog, entry: LockedDataset) -> Recipe | None:
    refs = matching(entry.ref, catalog.recipes)
    return catalog.recipes[refs[-1]] if refs else None


def deviations(catalog: Catalog, entry: LockedDataset) -> list[Deviation]:
    """What was expected is the catalog's word where it has one, whatever the lock says that it was."""
    recipe = known_recipe(catalog, entry)
    pins = catalog.pins_for(recipe).files_at(entry.source) if recipe else {}
    deviation, found = partial(Deviation, dataset=entry.name, version=entry.version), []
    for repin in entry.repins:
        pin = pins.get(repin.path or "")
        was = pin.sha256 if pin and pin.sha256 != repin.sha256 else repin.was
        found.append(deviation(path=repin.path, expected=was, locked=repin.sha256, reason=repin.reason))
    for case, reason in entry.withdrawn.items():
        found.append(deviation(path=CASE_PREFIX + case, expected=None, locked=None, reason=reason))
    return found


def contradictions(catalog: Catalog, entry: LockedDataset) -> list[Finding]:
    """Where the lock departs from the catalog and gives no reason."""
    recipe = known_recipe(catalog, entry)
    if recipe is None:
        return []
    source = next((source for source in recipe.sources if source.id == entry.source), None)
    if source is None or source.role != entry.source_role:
        message = f"the catalog's recipe has no source {entry.source} in the role {entry.source_role}."
        return [finding(entry, "contradiction", message)]
    commit = source.asked_revision or ""
    if _COMMIT.fullmatch(commit) and entry.revision not in (None, commit):
        message = f"the lock file has the commit {entry.revision} where the catalog's recipe pins {commit}."
        return [finding(entry, "contradiction", message)]
    if entry.listing:
        is_own = shadowed_by(recipe, catalog.shipped)
        hides_pins = not is_own and shipped_catalog().pins_for(recipe).files_at(source.id)
        message = "the lock file gives a digest in place of the files that the catalog pins."
        return [finding(entry, "contradiction", message)] if hides_pins else []
    locked = {file.path: file.sha256 for file in entry.files}
    explained = {repin.path for repin in entry.repins} | recipe.licence_files.difference(locked)
    offered = {file.stored_as for file in source.named_files}
    part, found = Selection(entry.include), []
    for path, pin in catalog.pins_for(recipe).files_at(source.id).items():
        if path in explained or locked.get(path) == pin.sha256:
            continue
        if path in locked:
            message = f"the lock file has {locked[path]} where the catalog pins {pin.sha256}"
        elif part.takes(path) and (not offered or path in offered) and not comes_with_any_part(path):
            message = "the lock file leaves out this file, which the catalog pins"
        else:
            continue
        found.append(finding(entry, "contradiction", f"{message}, and gives no repin reason.", path))
    return found


class Comparison:
    """One copy beside its entry. `notes` says what the entry is, and what was not compared."""

    def __init__(self, entry: LockedDataset, recipe: Recipe | None) -> None:
        self.entry, self.recipe, self.notes = entry, recipe, describe(entry)
        self._named = {file.path for file in entry.files}
        self._gone = {repin.path for repin in entry.repins if repin.sha256 is None}
        self._licences = recipe.licence_files if recipe else set()
        self._part = Selection(entry.include)
        # A shipped recipe gains built tables, and a lock from before them is as right as it was.
        shipped = recipe and shipped_catalog().recipes.get(recipe.ref) == recipe
        builds = recipe.builds if recipe and shipped else []
        self._newer = {build.path: build.name for build in builds if build.path not in self._named}

    def unnamed(self, paths: list[str]) -> list[str]:
        """Of a copy's files, those within the locked part that the lock does not name."""
        apart = self._named | self._gone | self._newer.keys()
        others = (path for path in set(paths) - apart if self._part.takes(path) and not is_litter(path))
        return sorted(path for path in others if not (self.entry.cases and _KEPT_PAGE.fullmatch(path)))

    def differences(
        self, paths: list[str], digests: Mapping[str, Digest], cases: Mapping[str, str] | None
    ) -> list[Finding]:
        """`digests` covers the named files, and `unnamed` as well where the lock has a listing."""
        entry = self.entry
        by_case = list(self._cases(cases)) if cases is not None else []
        from_raw = entry.from_jama_raw or any(_KEPT_PAGE.fullmatch(p) and p.endswith(".json") for p in paths)
        found, uncompared = [], 0
        for file in entry.files:
            difference = self._file(file, digests.get(file.path, Digest("", problem="missing")))
            # A journal's tables are made of its cases, which say more exactly what differs.
            of_cases = file.role == "built" and (by_case or (from_raw and cases))
            if difference and not (of_cases and difference.kind == "changed"):
                found.append(difference)
            elif difference and not by_case:
                uncompared += 1
        if uncompared:
            self.notes.append(
                f"the bytes of {counted(uncompared, 'built table')} were not compared, "
                "since one copy was adopted from jama_raw"
            )
        if newer := [name for path, name in self._newer.items() if path in paths]:
            self.notes.append(f"built here but not in the lock file, so not compared: {', '.join(newer)}")
        others = self.unnamed(paths)
        if entry.listing:
            return found + self._listing({path: digests[path] for path in others}) + by_case
        found += (finding(entry, "extra", _EXTRA, path) for path in others if not self._is_paperwork(path))
        return found + by_case

    def _is_paperwork(self, path: str) -> bool:
        """A lock made from an adopted copy may lack the licence and checksums that a fetch brings."""
        return comes_with_any_part(path) if self.entry.kind.lists_files else path in self._licences

    def _file(self, file: LockedFile, digest: Digest) -> Finding | None:
        if digest.sha256 == file.sha256:
            return None
        if digest.problem == "missing":
            return finding(self.entry, "missing", "is missing.", file.path)
        if digest.problem:
            return finding(self.entry, "unreadable", f"cannot be read: {digest.problem}.", file.path)
        message = f"differs: SHA-256 {digest.sha256}, where the lock file has {file.sha256}."
        return finding(self.entry, "changed", message, file.path)

    def _listing(self, digests: Mapping[str, Digest]) -> list[Finding]:
        entry, listing = self.entry, self.entry.listing
        assert listing is not None
        if unread := {path: digest.problem for path, digest in digests.items() if digest.problem}:
            return [finding(entry, "unreadable", f"cannot be read: {why}.", p) for p, why in unread.items()]
        everything = {path: digest.sha256 for path, digest in digests.items()}
        data = {path: sha256 for path, sha256 in everything.items() if not self._is_paperwork(path)}
        if listing.sha256 in (listing_digest(data.items()), listing_digest(everything.items())):
            return []
        total = sum(digests[path].bytes for path in data)
        message = (
            f"the digest of its listing differs: it has {counted(len(data), 'file')} of {total:,} bytes, "
            f"and the lock file {counted(listing.files, 'file')} of {listing.bytes:,} bytes."
        )
        if listing.hashes and Counter(data.values()) == Counter(listing.hashes):
            message += " The contents agree, so a file's name or folder differs."
        known = set(listing.hashes)
        unknown = [path for path, sha256 in data.items() if known and sha256 not in known]
        kind = "changed"
        if len(data) != listing.files:
            kind = "missing" if len(data) < listing.files else "extra"
        each = "extra" if known <= set(data.values()) else "changed"
        return [
            finding(entry, kind, message),
            *(finding(entry, each, "has a SHA-256 that the lock file lacks.", path) for path in unknown),
        ]

    def _cases(self, cases: Mapping[str, str]) -> Iterator[Finding]:
        locked = self.entry.cases
        for case in sorted(locked.keys() | cases.keys(), key=int):
            if case not in cases:
                yield finding(self.entry, "missing", "is missing.", CASE_PREFIX + case)
            elif case not in locked:
                yield finding(self.entry, "extra", _EXTRA, CASE_PREFIX + case)
            elif cases[case] != locked[case]:
                message = "reads differently from the case that was locked."
                yield finding(self.entry, "changed", message, CASE_PREFIX + case)
