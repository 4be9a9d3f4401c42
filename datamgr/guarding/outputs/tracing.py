"""What went into an output, as the run was seen to use it, and whether it is the same data as before."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from datamgr.catalog.base import check_relative_path
from datamgr.catalog.lockfile import DEFAULT_NAME
from datamgr.catalog.step import MOST_CODE_FILES, Step, Used
from datamgr.copies.kinds import SOURCE_CODE
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.guarding.child.datamgr_link import INSTALLED
from datamgr.guarding.files.opened_files import OpenedFiles
from datamgr.guarding.files.reads import Reads
from datamgr.guarding.outputs.command import Command
from datamgr.progress import Progress
from datamgr.store.files import FileRecord, digest_of
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import Piece, Provenance
from datamgr.words import first_few
from datamgr.workspace.provenance import input_files, key_files, key_of
from datamgr.workspace.versions import VARIABLE

VersionOf = Callable[[list[Piece]], str | None]
_OURS = str(Path(__file__).parents[2])
_BYTECODE = re.compile(r"(?:/__pycache__)?(/[^/.]+)\.[^/]+\.pyc$")
_MOST_READ_UNASKED = 16 << 20  # bytes; a larger output is compared by its bytes, unless it is rebuildable
_MOST_NAMED_INPUTS = 100
_UNKNOWN = "0" * 64


class Trace(NamedTuple):
    provenance: Provenance
    step: Step | None
    version: str | None  # the one that this data already goes by


class Tracer:
    """Making one does the checks of `--rebuildable`, where there is a `command` to publish."""

    def __init__(
        self,
        reads: Reads,
        output: Path,
        command: Command | None,
        environment: Mapping[str, str],
        version_of: VersionOf | None,
    ) -> None:
        self._workspace, self._reads, self._output, self._command = reads.workspace, reads, output, command
        self._here, self._environment, self._started = Path.cwd(), environment, time.time_ns()
        self._version_of = version_of
        self._bytecode_folder = environment.get("PYTHONPYCACHEPREFIX", "").rstrip("/")
        self._imports: list[str] = []
        self._code: dict[str, str] = {}
        self._packages: dict[str, str] = {}
        self.notes: list[str] = []
        self.problem: str | None = None  # why the command is not kept
        if command and not self._relative(output):
            raise UsageError("With --rebuildable, --output must lie within this folder. Nothing was run.")
        self._existing = next(folder for folder in (output, *output.parents) if os.path.isdir(folder))

    def take_imports(self, file: Path) -> None:
        """As `Opens.note_import` has written them."""
        with suppress(OSError):
            lines = os.fsdecode(file.read_bytes()).splitlines()
            self._imports = [line.removeprefix(self._bytecode_folder) for line in lines]

    def look_back(self, typed: Sequence[str], files: OpenedFiles) -> None:
        """Once the program has ended."""
        reads, is_stated = self._reads, self._reads.limits.reads_are_stated
        for ref in self._command.named - reads.datasets.keys() if self._command else ():
            reads.note(self._workspace.dataset(ref), "declared")
        self._packages = _versions(self._imports)
        # A program that is executed is not opened, and neither is a module whose bytecode is cached.
        seen = [*self._imports, *files.others, *filter(SOURCE_CODE.search, typed)]
        sources = (_BYTECODE.sub(r"\1.py", path.removeprefix(self._bytecode_folder)) for path in seen)
        opened = {os.path.realpath(path) for path in sources if not INSTALLED.search(path)}
        if typed and os.sep in typed[0] and not os.path.islink(typed[0]):
            opened.add(os.path.realpath(typed[0]))
        project, lost = [], []
        for path in sorted(one for one in opened if self._may_be_code(one) and not files.written.has(one)):
            relative, copy = self._relative(Path(path)), self._workspace.store.copies.get(path)
            if relative and not (copy and copy.datasets):
                project += [relative] if self._command or path not in reads.unaccounted else []
            elif relative or SOURCE_CODE.search(path):
                lost.append(path)
        for path in project[:MOST_CODE_FILES]:
            digest = digest_file(self._here / path)
            was_edited = self._started < digest.mtime_ns <= time.time_ns()  # so other bytes ran
            self._code[path] = _UNKNOWN if was_edited or digest.problem else digest.sha256
        if not self._command:
            return
        unknown = [path for path in reads.unaccounted if not (is_stated or self._relative(Path(path)))]
        if named := self._command.with_ids_in_it({*reads.datasets, *reads.ancestors_of(reads.datasets)}):
            self.problem = (
                f"The output is not rebuildable, since its command holds an id of {', '.join(named)}, "
                "which a lock file would publish. Let the program work that out from the data."
            )
        elif unknown := unknown or project[MOST_CODE_FILES:]:
            self.problem = (
                f"The output is not rebuildable, since it was made from {first_few(unknown, 3)}. "
                "`datamgr add` that data, or state with --reads all that the program needs."
            )
        elif lost:
            self.notes.append(f"A lock file can neither bring nor check {first_few(lost, 3)}, which it read.")

    def trace(
        self, name: str, parents: list[str], files: Mapping[str, FileRecord], status: int, progress: Progress
    ) -> Trace:
        """`files` are the output's, by where they lie."""
        from datamgr.tables.contents import pieces_of

        workspace = self._workspace
        earlier = next((one for one in workspace.held() if one.name == name and self._lies_here(one)), None)
        before = workspace.store.provenance.get(earlier.ref) if earlier else None
        pieces = []
        is_small = sum(file.bytes for file in files.values()) <= _MOST_READ_UNASKED
        if is_small or self._command or (earlier and earlier.recipe.step):
            pieces = pieces_of({file.path: (place, file.sha256) for place, file in files.items()}, progress)
        inputs = {ref: self._part_read(ref) for ref in sorted(parents)}
        used = Used(inputs=inputs, code=self._code, packages=self._packages)
        digests = {ref: digest_of(input_files(workspace, ref, paths)) for ref, paths in inputs.items()}
        step, key = self._step(used) if not (status or self.problem) else None, ""
        if step:
            with suppress(OSError, UsageError):  # an input has gone, so this cannot be locked either
                key = key_of(dict(key_files(workspace, step)).values()).hex()
        provenance = Provenance(folder=str(self._here), used=used, digests=digests, pieces=pieces, key=key)
        version = self._version_of(pieces) if self._version_of else None
        if earlier and not version and {parent.ref for parent in earlier.recipe.parents} == set(parents):
            if before and before.pieces and pieces:
                is_same = [(p.name, p.data) for p in before.pieces] == [(p.name, p.data) for p in pieces]
            else:
                recorded = input_files(workspace, earlier.ref, ())
                is_same = digest_of(list(files.values())) == digest_of(recorded)
            if is_same:
                version = earlier.recipe.version
                if before and not step and (earlier.recipe.step or not self._code):  # that still makes it
                    provenance, step = before.model_copy(update={"pieces": pieces}), earlier.recipe.step
            elif step and step == earlier.recipe.step and before and before.digests == digests:
                self.notes.append(
                    f"The same command, code and inputs gave other data than {earlier.ref}, as an unseeded "
                    "sample does. Nobody can rebuild that."
                )
        return Trace(provenance, step, version)

    def _step(self, used: Used) -> Step | None:
        if not (self._command and (output := self._relative(self._output))):
            return None
        command = self._command.published(used.inputs)
        return Step(**dict(used), command=command, output=output, folder=self._relative(self._existing))

    def _lies_here(self, dataset: Dataset) -> bool:
        source = dataset.recipe.official
        return bool(dataset.made) and not dataset.superseded and source.local_folder == str(self._output)

    def _part_read(self, ref: str) -> list[str]:
        """So that another lab fetches only that. None where all of it counts."""
        dataset, hashes = self._reads.datasets.get(ref), self._reads.hashes_read(ref)
        if not (dataset and dataset.holding and hashes) or len(hashes) > _MOST_NAMED_INPUTS:
            return []
        recipe, source = dataset.recipe, dataset.source(dataset.holding.source)
        is_private = not dataset.shipped and (dataset.restricted or source.names_subjects)
        if is_private or not source.downloads or recipe.builds or recipe.journal:
            return []
        files = [file for file in input_files(self._workspace, ref, ()) if file.sha256 in hashes]
        return sorted(file.path for file in files) if {file.sha256 for file in files} == hashes else []

    def _relative(self, path: Path) -> str | None:
        with suppress(ValueError):
            relative = check_relative_path(path.relative_to(self._here).as_posix())
            return relative if relative.isprintable() else None
        return None

    def _may_be_code(self, path: str) -> bool:
        """Not so with a dot file, which may hold a secret, nor with an environment in the project."""
        file, lock = Path(path), os.path.realpath(self._environment.get(VARIABLE) or DEFAULT_NAME)
        apart = (os.path.realpath(self._output), os.path.realpath(self._workspace.home.root), _OURS, lock)
        if not os.path.isfile(file) or file.name == DEFAULT_NAME or any(map(file.is_relative_to, apart)):
            return False
        below = [one for one in (file, *file.parents) if not self._here.is_relative_to(one)]
        marks = (one / mark for one in below for mark in ("pyvenv.cfg", "conda-meta"))
        return not (any(one.name.startswith(".") for one in below) or any(map(os.path.exists, marks)))


def _versions(imports: Iterable[str]) -> dict[str, str]:
    """A script may start several Pythons, each with packages of its own."""
    from importlib import metadata

    versions, modules = defaultdict(set), defaultdict(set)
    for line in imports:
        site, _, module = line.rpartition("/")
        if site == "python":
            versions[site].add(module)
        elif site.endswith("-packages") and not module.startswith("_"):
            modules[site].add(module)
    for site, names in modules.items():
        for package in metadata.distributions(path=[site]):
            listing = package.read_text("RECORD") or package.read_text("top_level.txt") or ""
            if not names.isdisjoint(re.findall(r"^\w+", listing, re.MULTILINE)):
                versions[str(package.name).lower().replace("_", "-")].add(str(package.version))
    return {name: ", ".join(sorted(found)) for name, found in sorted(versions.items())}
