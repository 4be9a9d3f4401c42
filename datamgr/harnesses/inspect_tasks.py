"""Inspect finds this module by its entry point, and imports it whatever it is about to run."""

import random

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageSystem
from inspect_ai.scorer import choice
from inspect_ai.solver import Generate, Solver, TaskState, multiple_choice, solver


@task
def mcq(dataset: str, table: str | None = None, fewshot: int = 0, seed: int = 1234) -> Task:
    """A multiple-choice table that datamgr holds."""
    from datamgr.operations.benchmarks import Benchmark

    benchmark = Benchmark(str(dataset), table)
    examples = []
    for one in random.Random(seed).sample(benchmark.examples(fewshot), fewshot) if fewshot else []:
        options = [f"{letter}) {text}" for letter, text in one.options.items()]
        examples.append("\n".join([one.text, "", *options, "", f"ANSWER: {','.join(one.answer)}"]))
    # By position, since a table's own ids may repeat.
    samples = [
        Sample(one.text, list(one.options.values()), one.answer, id=number, metadata={"id": one.id})
        for number, one in enumerate(benchmark.questions, 1)
    ]
    return Task(
        dataset=MemoryDataset(samples, name=f"{benchmark.name}@{benchmark.provenance['version']}:{table}"),
        solver=ask("\n\n".join(examples)),
        scorer=choice(),
        version=1,
        metadata={"datamgr": benchmark.provenance},
    )


def ask(examples: str) -> Solver:
    """The examples are no argument of the solver, as a log's header keeps those."""

    @solver
    def one_or_several() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if examples:
                state.messages.insert(0, ChatMessageSystem(content=f"Examples:\n\n{examples}"))
            return await multiple_choice(multiple_correct=len(state.target) > 1)(state, generate)

        return solve

    return one_or_several()
