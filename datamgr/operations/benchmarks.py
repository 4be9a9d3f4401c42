"""Multiple-choice tables as benchmarks: their questions, their few-shot examples, and `tasks`."""

import json
import re
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from datamgr.catalog.base import Result
from datamgr.catalog.verdicts import Part
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.lockfiles.held import to_read
from datamgr.operations import reading
from datamgr.store.private_files import make_private_folder, write_private
from datamgr.tables.staleness import new_builds
from datamgr.terms import gate
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace

_EXAMPLE_SPLITS = ("train", "dev", "val", "validation")  # the best first
_SPLIT = re.compile(rf"(?:{'|'.join(_EXAMPLE_SPLITS)}|test)(?=-mcq$)|^[^-]+(?=-mcq$)")
# A name with no version, so that the lock file decides when the task runs.
_TASK = """\
task: {task}
class: !function datamgr.harnesses.lm_eval_tasks.{kind}
dataset_kwargs: {arguments}
"""


class Question(NamedTuple):
    id: str
    text: str
    options: dict[str, str]  # lettered from A, with no gap
    answer: list[str]


class Benchmark:
    """One table, read through the gate."""

    def __init__(self, name: str, table: str | None) -> None:
        with Workspace() as workspace:
            self._dataset, cautions = to_read(workspace, name)
            _warn(cautions)
            names = [b.name for b in self._dataset.recipe.builds if b.builder == "multiple-choice"]
            if table not in names:
                raise UsageError(
                    f"{name}: name a multiple-choice table. It has {first_few(names, 20) or 'none'}."
                )
            self._table = str(table)
            self.questions, facts = self._read(workspace, self._table)
        self.name = self._dataset.name
        self.provenance = {"dataset": self.name, "version": self._dataset.recipe.version, **facts}

    def examples(self, wanted: int) -> list[Question]:
        """All that may serve as examples. Read only now, so that a zero-shot run's record leaves them out."""
        with Workspace() as workspace:
            table = self._example_table(workspace)
            questions, self.provenance["fewshot"] = self._read(workspace, table)
        scored = {_wording(question) for question in self.questions}
        examples = [question for question in questions if _wording(question) not in scored]
        if len(examples) < wanted:
            raise UsageError(f"{self.name}: {table} gives only {counted(len(examples), 'few-shot example')}.")
        return examples

    def _example_table(self, workspace: Workspace) -> str:
        """`es-test-mcq` takes `es-train-mcq`. Any other table may be the same questions in another form."""
        held = _held_tables(workspace, self._dataset)
        files = {build.name: build.path for build in self._dataset.recipe.builds}
        for table in (_SPLIT.sub(split, self._table) for split in _EXAMPLE_SPLITS):
            if table != self._table and table in held:
                answer = gate.unsettled(workspace, self._dataset, "train", Part(table, files[table], True))
                if not any(ground.kind == "intent" for ground in answer.grounds):
                    return table
        raise UsageError(
            f"{self.name}: few-shot examples come from no test split, and no other split of {self._table} "
            "is held. Run it zero-shot."
        )

    def _read(self, workspace: Workspace, table: str) -> tuple[list[Question], dict[str, Any]]:
        rows, cautions = reading.load(workspace, self._dataset.ref, table, guard=True)
        found = list(map(_question, rows))
        questions = [question for question in found if question]
        if not questions:
            raise UsageError(f"{self._dataset.name}: no row of {table} has options and an answer to score.")
        if left_out := len(found) - len(questions):
            cautions.append(
                f"{self._dataset.name}: {table} has {counted(left_out, 'row')} left out, for lack of a "
                "question, of options, or of an answer among them."
            )
        _warn(cautions)
        record = workspace.store.tables.get(self._dataset.ref, table)
        assert record and record.build
        return questions, {
            "table": table,
            "sha256": record.file_sha256,
            "inputs_sha256": record.build.inputs,
            "questions": len(questions),
            "left_out": left_out,
        }


def _question(row: dict[str, Any]) -> Question | None:
    letters = dict(zip(row["options"], ascii_uppercase, strict=False))
    if not (row["question"] and len(letters) > 1 and row["answer"] and letters.keys() >= set(row["answer"])):
        return None
    options = {letter: row["options"][label] for label, letter in letters.items()}
    return Question(row["id"], row["question"], options, sorted(letters[label] for label in row["answer"]))


def _wording(question: Question) -> tuple[str, ...]:
    return question.text, *sorted(question.options.values())


def _warn(texts: list[str]) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=2)


def _held_tables(workspace: Workspace, dataset: Dataset) -> list[str]:
    """With those that are built when they are first read."""
    new = new_builds(workspace, dataset)
    names = [build.name for build in dataset.recipe.builds if build.builder == "multiple-choice"]
    return [name for name in names if name in new or workspace.store.tables.get(dataset.ref, name)]


class Tasks(Result):
    folder: str
    tasks: list[str]
    warnings: list[str]


def write_tasks(workspace: Workspace) -> Tasks:
    """The files hold names alone. Those of tables that are no longer held are deleted."""
    meanings: dict[str, set[tuple[str, str, str]]] = defaultdict(set)
    for dataset in map(workspace.dataset, workspace.store.holdings.datasets()):
        for table in _held_tables(workspace, dataset):
            task = re.sub(r"[^a-z0-9]", "_", f"datamgr_{dataset.name}_{table}".lower())
            meanings[task].add((dataset.name, table, "ByLikelihood"))
            meanings[f"{task}_gen"].add((dataset.name, table, "ByGeneration"))

    folder = workspace.home.root / "tasks"
    if workspace.home.read_only:
        folder = Path(tempfile.mkdtemp(prefix="datamgr-tasks-"))
    make_private_folder(folder)
    written, cautions = [], []
    for task, ((name, table, kind), *others) in sorted(meanings.items()):
        if others:
            cautions.append(f"{task} would name several tables, so it is left out. Rename one of them.")
            continue
        text = _TASK.format(task=task, kind=kind, arguments=json.dumps({"name": name, "table": table}))
        write_private(folder / f"{task}.yaml", text.encode())
        written.append(task)
    for file in folder.glob("datamgr_*.yaml"):
        if file.stem not in written:
            file.unlink(missing_ok=True)
    if not meanings:
        cautions.append("No multiple-choice table is held. Get one with `datamgr fetch medbullets`.")
    return Tasks(folder=str(folder), tasks=written, warnings=cautions)
