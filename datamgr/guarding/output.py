"""What a run made: recorded where it lies, as a dataset whose parents are what was read."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self, get_args

import tomli_w

from datamgr.catalog.base import Result, check_name
from datamgr.catalog.catalog import matching
from datamgr.catalog.lineage import Link
from datamgr.catalog.origins import OFFICIAL
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.step import Step
from datamgr.catalog.verdicts import Decision
from datamgr.copies.kinds import is_stock, may_hold_data
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, DatamgrError, UsageError, require_text
from datamgr.guarding import private_output
from datamgr.guarding.reads import Reads, is_of_intent
from datamgr.guarding.tracing import Tracer
from datamgr.progress import Progress
from datamgr.store import events, folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_all
from datamgr.store.holdings import Bystanders, Check, Holding, Made, Provenance
from datamgr.store.home import Area
from datamgr.store.locking import locked
from datamgr.store.log import now, timestamp
from datamgr.store.private_files import write_private
from datamgr.terms import binding
from datamgr.words import first_few
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, path_digest, printable
from datamgr.workspace.listing import listing_digest

_WEIGHTS = re.compile(
    r"\.(safetensors|bin|pth?|ckpt|gguf|onnx|keras|msgpack|pb|tflite|distcp|nemo|joblib|data-\d+-of-\d+)$"
    r"|(model|weights)[^/]*\.(h5|pkl|npz)$"
)
_SETTINGS = re.compile(r"\.(json|ya?ml|toml|py|sh)$")
_RESERVED = 8 << 20  # bytes


class Recorded(Result):
    dataset: str  # NAME@VERSION
    path: str
    files: int
    bytes: int
    parents: list[str]
    restricted: bool
    base_models: list[str]
    unaccounted: list[str]  # the data files that were read, and that leave its terms unstated
    not_for_training: list[str]  # datasets that its weights were made from all the same
    superseded: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Output:
    workspace: Workspace
    path: Path
    name: str
    before: dict[str, tuple[int, int]]  # the size and time of each file that was there
    reserve: IO[bytes]  # holds room for the record, since checkpoints can fill a disk

    @classmethod
    def checked(cls, workspace: Workspace, path: Path | None, name: str | None) -> Self | None:
        """Before the run, so that a mistake does not come to light after days of training."""
        if path is None and name is None:
            return None
        if path is None or name is None:
            raise UsageError("Give --output PATH and --as NAME together. Nothing was run.")
        workspace.home.require_writable("`run --output`")
        try:
            check_name(name)
        except ValueError as error:
            raise UsageError(f"--as takes a name with no version: {error}. Nothing was run.") from None
        made = {entry.dataset for entry in workspace.store.log.events(action=events.RunMade.action)}
        same = _versions(workspace, name)
        recipes = (workspace.catalog.recipes.get(ref) for ref in same)
        if made.isdisjoint(same) and not all(recipe and recipe.may_be_made for recipe in recipes):
            raise UsageError(f"{name} is a dataset that no run made. Choose another name. Nothing was run.")
        path = Path(os.path.abspath(os.path.expanduser(path)))
        require_text(str(path))
        real = Path(os.path.realpath(path))
        if Path.cwd().is_relative_to(real):
            raise UsageError(f"--output {path} would take in the folder that you work in. Nothing was run.")
        home = workspace.home
        taken = {"datamgr's home": home.root}
        taken |= {f"datamgr's {area} folder": home.folder(area, "") for area in get_args(Area)}
        for dataset in workspace.held():
            if dataset.made:
                continue
            place, others = dataset.folder, workspace.store.bystanders.get(dataset.ref)
            if others and others.everything and (only := workspace.store.files.page(dataset.ref, limit=1)):
                place = Path(dataset.locate(only[0]))  # a single file was recorded
            taken[f"the files of {dataset.name}"] = place
        for what, place in taken.items():
            if real.is_relative_to(place.resolve()) or place.resolve().is_relative_to(real):
                raise UsageError(
                    f"--output {path} overlaps {what}. Choose a place of its own. Nothing was run."
                )
        name, before = same[-1].partition("@")[0] if same else name, _sizes_and_times(path)
        reserve = tempfile.TemporaryFile(dir=home.root)  # noqa: SIM115
        with suppress(OSError, AttributeError):
            os.posix_fallocate(reserve.fileno(), 0, _RESERVED)
        return cls(workspace, path, name, before, reserve)

    @property
    def restating_command(self) -> str:
        return f"datamgr run --reads NAME --output {shlex.quote(str(self.path))} --as {self.name} -- true"

    def files(self) -> list[str]:
        folder = self.path if self.path.is_dir() else self.path.parent
        return [str(folder / path) for path in _sizes_and_times(self.path)]

    def record(
        self, run: str, reads: Reads, tracer: Tracer, status: int, progress: Progress
    ) -> Recorded | None:
        """Even after a failure, since a checkpoint of half a run is as restricted as the last."""
        workspace, present = self.workspace, _sizes_and_times(self.path)
        if status and present in ({}, self.before):
            return None
        event = events.RunMade(run=run)
        with workspace.logged_on_failure(event, None):
            if not present:
                raise CheckFailedError(
                    f"The program left no file at {self.path}, so {self.name} was not recorded."
                )
            folder = self.path if self.path.is_dir() else self.path.parent
            files = self._hashed(folder, present, progress)
            with locked(workspace.home.lock_file(f"{self.name.lower()}.made"), progress):
                workspace.reread_catalog()
                kept = self._left_over(folder, files, present, list(reads.datasets.values()))
                read = [*reads.datasets.values(), *kept]
                unstated = [one for one in read if one.name == self.name and one.is_unstated_output]
                restated = self._restated(unstated, files) if reads.are_stated else None
                weights = [folder / f.path for f in files if _WEIGHTS.search(f.path) and not is_stock(f.path)]
                made, refusals = self._made(run, reads, read, files, weights)
                event.weights = bool(weights)
                doubts = refusals or made.tested or any(one is not restated for one in unstated)
                parents = self._parents(read)
                places = {str(folder / file.path): file for file in files}
                trace = tracer.trace(self.name, parents, reads, places, status, progress)
                version = restated.recipe.version if restated else trace.version
                recipe = self._write_recipe(parents, reads.is_accounted and not doubts, version, trace.step)
                try:
                    superseded = [one for one in self._overwritten() if one.ref != recipe.ref]
                    event.files, event.bytes = len(files), sum(file.bytes for file in files)
                    event.listing_sha256 = listing_digest((file.path, file.sha256) for file in files)
                    event.superseded = [dataset.ref for dataset in superseded]
                    holding = Holding(
                        dataset=recipe.ref,
                        recipe=recipe,
                        recipe_sha256=recipe.sha256,
                        lineage=self._lineage(recipe, [one for one in read if one is not restated]),
                        source=OFFICIAL,
                        origin="local",
                        folder=str(folder),
                        complete=True,
                        files=event.files,
                        bytes=event.bytes,
                        obtained_at=now(),
                        checked=Check(at=now(), by="run"),
                        made=made,
                    )
                    dataset = self._store(holding, files, trace.provenance, superseded, event)
                except DatamgrError:
                    if not version:  # it would stand for a dataset that no run made
                        self._recipe_file(recipe.ref).unlink()
                    raise
                self._record_tables(dataset, files, progress)
        kept = [one for one in kept if one is not restated]
        warnings = list(self._warnings(dataset, reads, status, kept, refusals))
        return Recorded(
            dataset=dataset.ref,
            path=str(self.path),
            files=holding.files,
            bytes=holding.bytes,
            parents=parents,
            restricted=dataset.restricted,
            base_models=made.base_models,
            unaccounted=[] if reads.are_stated else list(reads.unaccounted),
            not_for_training=list(refusals),
            superseded=list(event.superseded),
            warnings=warnings + private_output.protect(dataset, self.path, map(dataset.locate, files)),
        )

    def _record_tables(self, dataset: Dataset, files: list[FileRecord], progress: Progress) -> None:
        """After its terms, which must be on record however this ends."""
        from datamgr.tables.plan import TablePlan, reconcile_tables
        from datamgr.tables.schemas import record_schemas

        assert dataset.holding
        store, data = self.workspace.store, {file.path: file for file in files if not is_stock(file.path)}
        plan = TablePlan(dataset, dataset.recipe.official, list(data))
        tables = reconcile_tables(self.workspace, dataset, plan, data, progress).new
        rows = sum(table.rows or 0 for table in tables) or None
        with store.db.transaction():
            store.tables.put_many(dataset.ref, ((table.name, table) for table in tables))
            store.holdings.put(dataset.ref, dataset.holding.model_copy(update={"rows": rows}))
        record_schemas(self.workspace, [dataset], progress)

    def _restated(self, unstated: list[Dataset], files: list[FileRecord]) -> Dataset | None:
        """The version whose parents are being stated. A new one would stay closed, as its twin."""
        for dataset in unstated:
            recorded = {file.sha256 for file in self.workspace.store.files.of(dataset.ref)}
            if not dataset.superseded and recorded == {file.sha256 for file in files}:
                return dataset
        return None

    def _made(
        self, run: str, reads: Reads, read: list[Dataset], files: list[FileRecord], weights: list[Path]
    ) -> tuple[Made, dict[str, Decision]]:
        """Weights mean training, on all that had been read when the last of them was saved."""
        saved = max((file.stat().st_ctime_ns for file in weights), default=-1)
        own = {one.ref for one in read if one.name == self.name}
        refusals = {ref: why for ref, why in reads.not_for_training(saved).items() if ref not in own}
        inherited = [one.made for one in read if one.made]
        tested = {ref for ref, why in refusals.items() if is_of_intent(why)}
        made = Made(
            run=run,
            stock=self._stock(files, weights),
            base_models=sorted({*reads.base_models, *(model for m in inherited for model in m.base_models)}),
            tested=sorted({*tested, *(ref for one in inherited for ref in one.tested)}),
        )
        return made, refusals

    def _lineage(self, recipe: Recipe, read: list[Dataset]) -> list[Link]:
        """A restated output keeps what bound it, but for the doubt about its own or an ancestor's inputs."""
        dataset = self.workspace.dataset(recipe.ref)
        stated = {one.ref for one in self.workspace.held() if one.made and not one.is_unstated_output}
        own, *others = dataset.lineage
        others = [k for k in others if k.terms.id != "unstated" or k.dataset not in {*stated, recipe.ref}]
        return binding.of_output(replace(dataset, lineage=[own, *others]), read)

    def _warnings(
        self, dataset: Dataset, reads: Reads, status: int, kept: list[Dataset], refusals: dict[str, Decision]
    ) -> Iterator[str]:
        ref = dataset.ref
        if status:
            yield f"{ref} is what a program left that ended with status {status}."
        if kept:
            yield (
                f"{ref} holds files that were left from {first_few([one.ref for one in kept], 5)}, and so "
                "inherits those terms too. To start afresh, give --output an empty folder."
            )
        for parent, why in refusals.items():
            yield f"{ref} holds weights, and training on {parent} is {why.verdict}. {' '.join(why.reasons)}"
        if dataset.made and (tested := dataset.made.tested):
            yield f"{ref} cannot be passed on. Train again without the test data of {', '.join(tested)}."
        elif dataset.is_unstated_output and not refusals:
            if reads.is_accounted:
                cause = "It goes on from an unstated output" if dataset.ancestors else "No dataset was read"
            elif reads.watched:
                cause = f"Nothing accounts for {first_few(list(reads.unaccounted), 5)}"
            else:
                cause = "The run was not watched"
            yield (
                f"{cause}, so the terms of {ref} are unstated, and it cannot be passed on. To state all the "
                f"held data that it was made from: `{self.restating_command}`."
            )

    def _hashed(
        self, folder: Path, present: dict[str, tuple[int, int]], progress: Progress
    ) -> list[FileRecord]:
        task, at, files = f"Hashing {self.name}", timestamp(), []
        with progress.task(task, sum(size for size, _ in present.values())):
            sized = ((path, str(folder / path), size) for path, (size, _) in present.items())
            for path, digest in digest_all(sized, progress, task):
                if problem := digest.problem or (printable(path) != path and "its name is not valid text"):
                    raise CheckFailedError(
                        f"{self.name} was not recorded, because of a file in {self.path}: {problem}."
                    )
                about = (digest.bytes, digest.sha256, digest.mtime_ns, at)
                files.append(FileRecord(path, "data", *about, "first-seen", location=path))
        return files

    def _left_over(
        self, folder: Path, files: list[FileRecord], present: dict[str, tuple[int, int]], read: list[Dataset]
    ) -> list[Dataset]:
        """Earlier outputs that this one takes in, as when an old checkpoint lies beside the new."""
        untouched = {
            (file.sha256, os.path.realpath(folder / file.path))
            for file in files
            if file.bytes and present[file.path] == self.before.get(file.path)
        }
        if not untouched:
            return []
        hashes, known, found = {sha256 for sha256, _ in untouched}, {one.ref for one in read}, []
        for dataset in self.workspace.held():
            if dataset.made and dataset.ref not in known:
                own = (f for f in self.workspace.store.files.of(dataset.ref) if f.sha256 in hashes)
                own = (file for file in own if file.path not in dataset.made.stock)
                if any((file.sha256, os.path.realpath(dataset.locate(file))) in untouched for file in own):
                    found.append(dataset)
        return found

    def _parents(self, read: list[Dataset]) -> list[str]:
        """A job that resumes a hundred times would otherwise have a hundred generations."""
        refs = ([p.ref for p in one.recipe.parents] if one.name == self.name else [one.ref] for one in read)
        return list(dict.fromkeys(ref for some in refs for ref in some))

    def _write_recipe(
        self, parents: list[str], is_accounted: bool, version: str | None, step: Step | None
    ) -> Recipe:
        workspace = self.workspace
        numbers = [ref.partition("@")[2] for ref in _versions(workspace, self.name)]
        version = version or str(
            1 + max((int(number) for number in numbers if number.isdecimal()), default=0)
        )
        document: dict[str, Any] = {"format_version": 1, "name": self.name, "version": version}
        # Unknown is never fine: with no parent, nothing says that it may go anywhere.
        document["terms"] = "derived" if parents and is_accounted else "unstated"
        # A parent whose recipe is gone binds it through the recorded lineage alone.
        named = (ref.partition("@") for ref in parents if _is_in_catalog(workspace, ref))
        document["parents"] = [{"name": name, "version": its_version} for name, _, its_version in named]
        document["sources"] = [{"kind": "local", "folder": str(self.path)}]
        if step:
            document["step"] = step.model_dump(exclude_defaults=True)
        recipe = validate(Recipe, document, "The recipe")
        write_private(self._recipe_file(recipe.ref), tomli_w.dumps(document).encode())
        workspace.reread_catalog()
        return recipe

    def _recipe_file(self, ref: str) -> Path:
        return self.workspace.home.catalog / "recipes" / f"{ref}.toml"

    def _overwritten(self) -> list[Dataset]:
        real, found = os.path.realpath(self.path), []
        for dataset in self.workspace.held():
            if dataset.made and not dataset.superseded:
                files = self.workspace.store.files.of(dataset.ref)
                ours = [f for f in files if Path(os.path.realpath(dataset.locate(f))).is_relative_to(real)]
                if ours and (dataset.name == self.name or compare_size_and_time(dataset, ours).damaged):
                    found.append(dataset)
        return found

    def _stock(self, files: list[FileRecord], weights: list[Path]) -> list[str]:
        """Files that restrict no other copy: by name, or because the same bytes are held as open data."""
        hashes, store = {file.sha256 for file in files}, self.workspace.store
        held = (dataset for dataset in self.workspace.held() if not dataset.restricted)
        known = {
            file.sha256 for dataset in held for file in store.files.of(dataset.ref) if file.sha256 in hashes
        }
        if weights and self.path.is_dir():  # a model's settings and metrics may be the same as another's
            settings = (file for file in files if _SETTINGS.search(file.path))
            known |= {file.sha256 for file in settings if not may_hold_data(str(self.path / file.path))}
        return sorted(file.path for file in files if file.sha256 in known or is_stock(file.path))

    def _store(
        self,
        holding: Holding,
        files: list[FileRecord],
        provenance: Provenance,
        superseded: list[Dataset],
        event: events.RunMade,
    ) -> Dataset:
        store, ref = self.workspace.store, holding.dataset
        with store.db.transaction():
            store.files.delete(ref)
            store.files.put(ref, files)
            store.holdings.put(ref, holding)
            store.provenance.put(ref, provenance)
            store.tables.delete(ref)
            if holding.folder != str(self.path):
                store.bystanders.put(ref, Bystanders(digests=[], everything=True))
            else:  # dangling links, sockets and our own .gitignore are no part of it
                others = {".gitignore", *folders.walk(self.path)} - {file.path for file in files}
                store.bystanders.put(ref, Bystanders(digests=sorted(map(path_digest, others))))
            for old in superseded:
                assert old.holding and old.made
                made = old.made.model_copy(update={"superseded_by": ref})
                store.holdings.put(old.ref, old.holding.model_copy(update={"made": made}))
            dataset = self.workspace.dataset(ref)
            event.ancestors = dataset.ancestors
            self.workspace.log(event, dataset)
        return dataset


def _versions(workspace: Workspace, name: str) -> list[str]:
    """Those that were removed too, so that a number is never used twice."""
    store = workspace.store
    return matching(name, {*workspace.catalog.recipes, *store.holdings.datasets(), *store.log.datasets()})


def _is_in_catalog(workspace: Workspace, ref: str) -> bool:
    with suppress(UsageError):
        return bool(binding.lineage_of(workspace.catalog, workspace.catalog.recipe(ref)))
    return False


def _sizes_and_times(path: Path) -> dict[str, tuple[int, int]]:
    files = {path.name: path} if path.is_file() else {name: path / name for name in folders.walk(path)}
    statuses = (
        (name, file.stat())
        for name, file in sorted(files.items())
        # A folder that cannot be listed is kept, so that it is not passed over.
        if (os.path.isfile(file) or os.path.isdir(file)) and not private_output.is_our_ignore_file(file)
    )
    return {name: (status.st_size, status.st_mtime_ns) for name, status in statuses}
