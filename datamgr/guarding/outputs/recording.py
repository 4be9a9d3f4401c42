"""What a run made: recorded where it lies, as a dataset whose parents are what was read."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from datamgr.catalog.base import Result
from datamgr.catalog.origins import OFFICIAL
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.step import Step
from datamgr.catalog.terms import Link
from datamgr.copies.kinds import is_stock, may_hold_data
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, DatamgrError, UsageError
from datamgr.guarding.files.reads import Reads, is_of_intent
from datamgr.guarding.outputs.output import Output, protect, sizes_and_times, versions_of
from datamgr.guarding.outputs.tracing import Tracer
from datamgr.progress import Progress
from datamgr.store import events, folders
from datamgr.store.files import FileRecord, digest_of, path_digest
from datamgr.store.hashing import digest_all
from datamgr.store.holdings import Bystanders, Check, Holding, Made, Provenance
from datamgr.store.locking import locked
from datamgr.store.log import now, timestamp
from datamgr.store.private_files import write_private
from datamgr.terms import binding
from datamgr.words import first_few
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, printable

_WEIGHTS = re.compile(
    r"\.(safetensors|bin|pth?|ckpt|gguf|onnx|keras|msgpack|pb|tflite|distcp|nemo|joblib|data-\d+-of-\d+)$"
    r"|(model|weights)[^/]*\.(h5|pkl|npz)$"
)
_SETTINGS = re.compile(r"\.(json|ya?ml|toml|py|sh)$")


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


def record(output: Output, reads: Reads, tracer: Tracer, status: int, progress: Progress) -> Recorded | None:
    """Even after a failure, since a checkpoint of half a run is as restricted as the last."""
    workspace, present = reads.workspace, sizes_and_times(output.path)
    if status and present in ({}, output.before):
        return None
    with workspace.logged_on_failure(event := events.RunMade(run=reads.run), None):
        if not present:
            raise CheckFailedError(
                f"The program left no file at {output.path}, so {output.name} was not recorded."
            )
        files = _hashed(output, present, progress)
        with locked(workspace.home.lock_file(f"{output.name.lower()}.made"), progress):
            workspace.reread_catalog()
            return _Recording(output, reads, files, status).record(tracer, event, progress)


def _hashed(output: Output, present: dict[str, tuple[int, int]], progress: Progress) -> list[FileRecord]:
    task, at, files, folder = f"Hashing {output.name}", timestamp(), [], output.folder
    with progress.task(task, sum(size for size, _ in present.values())):
        sized = ((path, str(folder / path), size) for path, (size, _) in present.items())
        for path, digest in digest_all(sized, progress, task):
            if problem := digest.problem or (printable(path) != path and "its name is not valid text"):
                raise CheckFailedError(
                    f"{output.name} was not recorded, because of a file in {output.path}: {problem}."
                )
            about = (digest.bytes, digest.sha256, digest.mtime_ns, at)
            files.append(FileRecord(path, "data", *about, "first-seen", location=path))
    return files


class _Recording:
    def __init__(self, output: Output, reads: Reads, files: list[FileRecord], status: int) -> None:
        self._output, self._reads, self._files, self._status = output, reads, files, status
        self._workspace, self._store, self._folder = reads.workspace, reads.workspace.store, output.folder
        self._hashes = {file.sha256 for file in files}
        self._weights = [file for file in files if _WEIGHTS.search(file.path) and not is_stock(file.path)]
        self._read = [*reads.datasets.values(), *self._left_over()]
        # Weights mean training, on all that had been read when the last of them was saved.
        saved = max(((self._folder / file.path).stat().st_ctime_ns for file in self._weights), default=-1)
        own = {one.ref for one in self._read if one.name == output.name}
        self._refusals = {ref: why for ref, why in reads.not_for_training(saved).items() if ref not in own}

    def record(self, tracer: Tracer, event: events.RunMade, progress: Progress) -> Recorded:
        output, reads, files, made = self._output, self._reads, self._files, self._made()
        unstated = [one for one in self._read if one.name == output.name and one.is_unstated_output]
        restated = next(filter(self._is_restated, unstated), None)
        doubts = self._refusals or made.tested or any(one is not restated for one in unstated)
        parents, others = self._parents(), [one for one in self._read if one is not restated]
        places = {str(self._folder / file.path): file for file in files}
        trace = tracer.trace(output.name, parents, places, self._status, progress)
        version = restated.recipe.version if restated else trace.version
        recipe = self._write_recipe(parents, reads.is_accounted and not doubts, version, trace.step)
        event.weights, event.files, event.bytes = bool(self._weights), len(files), sum(f.bytes for f in files)
        event.listing_sha256 = digest_of(files)
        try:
            holding = Holding(
                dataset=recipe.ref,
                recipe=recipe,
                recipe_sha256=recipe.sha256,
                lineage=self._lineage(recipe, others),
                source=OFFICIAL,
                origin="local",
                folder=str(self._folder),
                complete=True,
                files=event.files,
                bytes=event.bytes,
                obtained_at=now(),
                checked=Check(at=now(), by="run"),
                made=made,
            )
            dataset = self._put(holding, trace.provenance, event)
        except DatamgrError:
            if not version:  # it would stand for a dataset that no run made
                self._recipe_file(recipe.ref).unlink()
            raise
        self._record_tables(dataset, holding, progress)
        kept = [one.ref for one in others if one.ref not in reads.datasets]
        return Recorded(
            dataset=dataset.ref,
            path=str(output.path),
            files=holding.files,
            bytes=holding.bytes,
            parents=parents,
            restricted=dataset.restricted,
            base_models=made.base_models,
            unaccounted=[] if reads.limits.reads_are_stated else list(reads.unaccounted),
            not_for_training=list(self._refusals),
            superseded=list(event.superseded),
            warnings=[*self._warnings(dataset, kept), *protect(dataset, output.path, places)],
        )

    def _left_over(self) -> Iterator[Dataset]:
        """Earlier outputs that this one takes in, as when an old checkpoint lies beside the new."""
        untouched = {
            (file.sha256, os.path.realpath(self._folder / file.path))
            for file in self._files
            if file.bytes and (file.bytes, file.mtime_ns) == self._output.before.get(file.path)
        }
        for dataset in self._workspace.held() if untouched else ():
            if dataset.made and dataset.ref not in self._reads.datasets:
                own = (file for file in self._store.files.of(dataset.ref) if file.sha256 in self._hashes)
                own = (file for file in own if file.path not in dataset.made.stock)
                if any((file.sha256, os.path.realpath(dataset.locate(file))) in untouched for file in own):
                    yield dataset

    def _is_restated(self, dataset: Dataset) -> bool:
        """Whether its parents are being stated. A new version would stay closed, as its twin."""
        is_same = self._hashes == {file.sha256 for file in self._store.files.of(dataset.ref)}
        return self._reads.limits.reads_are_stated and is_same and not dataset.superseded

    def _made(self) -> Made:
        inherited = [one.made for one in self._read if one.made]
        tested = {ref for ref, why in self._refusals.items() if is_of_intent(why)}
        return Made(
            run=self._reads.run,
            stock=self._stock(),
            base_models=sorted(set(self._reads.base_models).union(*(one.base_models for one in inherited))),
            tested=sorted(tested.union(*(one.tested for one in inherited))),
        )

    def _stock(self) -> list[str]:
        """Files that restrict no other copy: by name, or because the same bytes are held as open data."""
        is_open = {dataset.ref for dataset in self._workspace.held() if not dataset.restricted}
        held = self._store.copies.held_with(self._hashes)
        known = {sha256 for sha256, places in held.items() if any(ref in is_open for ref, _ in places)}
        if self._weights and self._output.path.is_dir():  # settings and metrics may be another model's too
            settings = (file for file in self._files if _SETTINGS.search(file.path))
            known |= {file.sha256 for file in settings if not may_hold_data(str(self._folder / file.path))}
        return sorted(file.path for file in self._files if file.sha256 in known or is_stock(file.path))

    def _parents(self) -> list[str]:
        """A job that resumes a hundred times would otherwise have a hundred generations."""
        groups = (one.recipe.parents if one.name == self._output.name else [one] for one in self._read)
        return list(dict.fromkeys(parent.ref for group in groups for parent in group))

    def _lineage(self, recipe: Recipe, read: list[Dataset]) -> list[Link]:
        """A restated output keeps what bound it, but for the doubt about its own or an ancestor's inputs."""
        dataset = self._workspace.dataset(recipe.ref)
        stated = {one.ref for one in self._workspace.held() if one.made and not one.is_unstated_output}
        own, *others = dataset.lineage
        others = [k for k in others if k.terms.id != "unstated" or k.dataset not in {*stated, recipe.ref}]
        return binding.of_output(replace(dataset, lineage=[own, *others]), read)

    def _write_recipe(
        self, parents: list[str], is_accounted: bool, version: str | None, step: Step | None
    ) -> Recipe:
        workspace = self._workspace
        numbers = [ref.partition("@")[2] for ref in versions_of(workspace, self._output.name)]
        version = version or str(1 + max(map(int, filter(str.isdecimal, numbers)), default=0))
        document: dict[str, Any] = {"format_version": 1, "name": self._output.name, "version": version}
        # Unknown is never fine: with no parent, nothing says that it may go anywhere.
        document["terms"] = "derived" if parents and is_accounted else "unstated"
        # A parent whose recipe is gone binds it through the recorded lineage alone.
        named = (ref.partition("@") for ref in parents if _is_in_catalog(workspace, ref))
        document["parents"] = [{"name": name, "version": its_version} for name, _, its_version in named]
        document["sources"] = [{"kind": "local", "folder": str(self._output.path)}]
        if step:
            document["step"] = step.model_dump(exclude_defaults=True)
        recipe = validate(Recipe, document, "The recipe")
        write_private(self._recipe_file(recipe.ref), tomli_w.dumps(document).encode())
        workspace.reread_catalog()
        return recipe

    def _recipe_file(self, ref: str) -> Path:
        return self._workspace.home.catalog / "recipes" / f"{ref}.toml"

    def _put(self, holding: Holding, provenance: Provenance, event: events.RunMade) -> Dataset:
        store, ref, path = self._store, holding.dataset, self._output.path
        superseded = [one for one in self._workspace.held() if one.ref != ref and self._overwrites(one)]
        event.superseded = [dataset.ref for dataset in superseded]
        with store.db.transaction():
            store.files.delete(ref)
            store.files.put(ref, self._files)
            store.holdings.put(ref, holding)
            store.provenance.put(ref, provenance)
            store.tables.delete(ref)
            if holding.folder != str(path):
                store.bystanders.put(ref, Bystanders(digests=[], everything=True))
            else:  # dangling links, sockets and our own .gitignore are no part of it
                others = {".gitignore", *folders.walk(path)} - {file.path for file in self._files}
                store.bystanders.put(ref, Bystanders(digests=sorted(map(path_digest, others))))
            for old in superseded:
                assert old.holding and old.made
                made = old.made.model_copy(update={"superseded_by": ref})
                store.holdings.put(old.ref, old.holding.model_copy(update={"made": made}))
            dataset = self._workspace.dataset(ref)
            event.ancestors = dataset.ancestors
            self._workspace.log(event, dataset)
        return dataset

    def _overwrites(self, dataset: Dataset) -> bool:
        if not dataset.made or dataset.superseded:
            return False
        real, files = os.path.realpath(self._output.path), self._store.files.of(dataset.ref)
        if not (ours := [f for f in files if Path(os.path.realpath(dataset.locate(f))).is_relative_to(real)]):
            return False
        return dataset.name == self._output.name or bool(compare_size_and_time(dataset, ours).damaged)

    def _record_tables(self, dataset: Dataset, holding: Holding, progress: Progress) -> None:
        """After its terms, which must be on record however this ends."""
        from datamgr.tables.plan import TablePlan, reconcile_tables
        from datamgr.tables.schemas import record_schemas

        store, data = self._store, {file.path: file for file in self._files if not is_stock(file.path)}
        plan = TablePlan(dataset, dataset.recipe.official, list(data))
        reconcile_tables(self._workspace, dataset, plan, data, progress)
        rows = sum(table.rows or 0 for table in store.tables.all(dataset.ref)) or None
        store.holdings.put(dataset.ref, holding.model_copy(update={"rows": rows}))
        record_schemas(self._workspace, [dataset], progress)

    def _warnings(self, dataset: Dataset, kept: list[str]) -> Iterator[str]:
        ref, reads, status, refusals = dataset.ref, self._reads, self._status, self._refusals
        if status:
            yield f"{ref} is what a program left that ended with status {status}."
        if kept:
            yield (
                f"{ref} holds files that were left from {first_few(kept, 5)}, and so "
                "inherits those terms too. To start afresh, give --output an empty folder."
            )
        if twins := [link.dataset for link in dataset.twins if link.via == "content"]:
            yield f"{ref} shares a file, byte for byte, with {first_few(twins, 5)}, whose terms bind it."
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
                f"held data that it was made from: `{self._output.restating_command}`."
            )


def _is_in_catalog(workspace: Workspace, ref: str) -> bool:
    with suppress(UsageError):
        return bool(binding.lineage_of(workspace.catalog, workspace.catalog.recipe(ref)))
    return False
