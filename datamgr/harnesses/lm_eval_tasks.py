"""The classes that the files of `datamgr tasks` name."""

from typing import Any

from datasets import Dataset
from lm_eval.api.task import ConfigurableTask

from datamgr.harnesses import prompts
from datamgr.operations.benchmarks import Benchmark, Question


def _means(**higher_is_better: bool) -> list[dict[str, Any]]:
    return [
        {"metric": m, "aggregation": "mean", "higher_is_better": up} for m, up in higher_is_better.items()
    ]


class _Task(ConfigurableTask):
    def __init__(self, config: dict[str, Any]) -> None:
        self._benchmark = Benchmark(**config["dataset_kwargs"])
        given = {key: value for key, value in config.items() if key != "class"}
        # The harness's own metadata has every --model_args value, api_key too, and is saved with the results.
        given["metadata"] = {"version": 1, "datamgr": self._benchmark.provenance}
        usual = {"test_split": "test", "doc_to_text": "prompt", "doc_to_target": "target"}
        super().__init__(config=usual | self._settings() | given)

    def _settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def _document(self, question: Question) -> dict[str, Any]:
        labels = prompts.labels(self._benchmark.name, question)
        answer = [labels[letter] for letter in question.answer]
        return {
            "id": question.id,
            "prompt": prompts.prompt(self._benchmark.name, question),
            "options": list(labels.values()),
            "answer": answer,
            "target": prompts.spelled(answer),
        }

    def download(self, *_: object) -> None:
        """In memory, so that the cache of `datasets` gets no copy."""
        self.dataset = {"test": Dataset.from_list(list(map(self._document, self._benchmark.questions)))}

    def fewshot_docs(self) -> list[dict[str, Any]]:
        """The harness would fall back on the test split, and asks before it knows whether any are wanted."""
        return []

    def build_all_requests(self, **options: Any) -> None:
        if wanted := self.config.num_fewshot:
            self.sampler.df = list(map(self._document, self._benchmark.examples(wanted)))
        # That cache goes by the task's name, so it would outlive a change of version.
        super().build_all_requests(**options | {"cache_requests": False, "rewrite_requests_cache": False})


class ByLikelihood(_Task):
    def _settings(self) -> dict[str, Any]:
        return {
            "output_type": "multiple_choice",
            "doc_to_choice": lambda doc: prompts.candidates(doc["options"], len(doc["answer"]) > 1),
            "metric_list": _means(acc=True),
        }


class ByGeneration(_Task):
    def _settings(self) -> dict[str, Any]:
        form = "yes, no or maybe" if self._benchmark.name == "pubmedqa" else "the right letter or letters"
        return {
            "output_type": "generate_until",
            "description": f"Answer with {form}, and nothing else.\n\n",
            "generation_kwargs": {"until": ["\nQuestion:", "\nAbstract:"], "do_sample": False},
            "process_results": _score,
            "metric_list": _means(acc=True, unanswered=False),
        }


def _score(doc: dict[str, Any], replies: list[str]) -> dict[str, float]:
    named = prompts.read_reply(replies[0] or "", doc["options"])
    return {"acc": float(named == set(doc["answer"])), "unanswered": float(not named)}
