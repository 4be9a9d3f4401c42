"""Benchmarks. The tests that drive a harness skip unless its extra is installed."""

import hashlib
import json
from pathlib import Path

import pytest

import datamgr
from datamgr.harnesses import prompts
from datamgr.operations.benchmarks import Benchmark, Question
from standins import datasets

OPTIONS = {"A": "one", "B": "two", "C": "three"}


def row(text, answer="B"):
    return {"question": text, "options": OPTIONS, "answer": answer}


TEST = [row("First?"), row("Second?", "AC"), row("Third?", "ABC"), row("Withheld?", "")]
TRAIN = [row("First?"), row("Taught?", "AB"), row("Shown?")]


def hold(user, name="bank", version="1", terms="MIT", tested=("test",), **splits):
    folder = user.home.parent / f"{name}-{version}"
    folder.mkdir()
    splits = splits or {"test": TEST, "train": TRAIN}
    for split, rows in splits.items():
        (folder / f"{split}.jsonl").write_bytes(datasets.jsonl_bytes(rows))
    recipe = {
        "name": name,
        "version": version,
        "terms": terms,
        "sources": [{"kind": "local", "folder": str(folder)}],
        "tables": [{"name": s, "file": f"{s}.jsonl", "evaluation_only": s in tested} for s in splits],
        "builds": [{"name": f"{s}-mcq", "builder": "multiple-choice", "inputs": {"rows": s}} for s in splits],
    }
    user.write(f"recipes/{name}-{version}.toml", recipe)
    if terms != "MIT":
        user.accept(name)
    user.run("fetch", f"{name}@{version}")


pytestmark = pytest.mark.filterwarnings("ignore:.*left out")


def test_tasks_prints_the_folder_alone_and_drops_what_is_no_longer_held(user):
    hold(user)
    hold(user, "my-quiz", test=TEST)
    folder = Path(user.run("tasks").out.removesuffix("\n"))
    assert len(list(folder.iterdir())) == 6
    user.run("remove", "bank", "--yes")
    assert user.json("tasks")["tasks"] == ["datamgr_my_quiz_test_mcq", "datamgr_my_quiz_test_mcq_gen"]
    assert len(list(folder.iterdir())) == 2


def test_tasks_works_on_a_read_only_home(user, tmp_path, monkeypatch):
    hold(user)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folder = Path(user.json("tasks", env={"DATAMGR_READONLY": "1"})["folder"])
    assert (folder / "datamgr_bank_test_mcq.yaml").exists() and not (user.home / "tasks").exists()


def test_one_task_name_never_means_two_tables(user):
    hold(user, "a-b", test=TEST)
    hold(user, "a_b", test=TRAIN)
    written = user.json("tasks")
    assert written["tasks"] == [] and "several tables" in written["warnings"][0]


def test_rows_that_cannot_be_scored_are_counted(user):
    hold(user)
    with pytest.warns(match="1 row left out"):
        facts = Benchmark("bank", "test-mcq").provenance
    assert (facts["version"], facts["questions"], facts["left_out"]) == ("1", 3, 1)
    assert facts["sha256"] == hashlib.sha256(datamgr.path("bank", "test-mcq").read_bytes()).hexdigest()
    hold(user, "blind", test=TEST[-1:])
    with pytest.raises(datamgr.UsageError, match="no row"):
        Benchmark("blind", "test-mcq")
    with pytest.raises(datamgr.UsageError, match="It has test-mcq, train-mcq"):
        Benchmark("bank", "test")


def test_the_lock_file_chooses_the_version(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hold(user)
    user.run("lock", "bank")
    hold(user, version="2", test=TRAIN)
    with pytest.warns(match="bank means bank@1"):
        assert Benchmark("bank", "test-mcq").questions[1].text == "Second?"


def test_the_gate_is_asked(user):
    hold(user, terms="CC-BY-NC-4.0")
    user.configure(policy={"commercial": True})
    with pytest.raises(datamgr.RefusedError):
        Benchmark("bank", "test-mcq")


def test_examples_leave_out_a_scored_question(user):
    hold(user)
    benchmark = Benchmark("bank", "test-mcq")
    assert [one.text for one in benchmark.examples(2)] == ["Taught?", "Shown?"]
    with pytest.raises(datamgr.UsageError, match="only 2 few-shot examples"):
        benchmark.examples(3)


@pytest.mark.parametrize(
    ("scored", "other", "tested"),
    [("op4", "op5", ()), ("train", "test", ()), ("test", "dev", ("dev",)), ("es-test", "en-train", ())],
)
def test_examples_come_from_no_test_split(user, scored, other, tested):
    hold(user, tested=tested, **{scored: TEST, other: TRAIN})
    with pytest.raises(datamgr.UsageError, match="no test split"):
        Benchmark("bank", f"{scored}-mcq").examples(1)


def test_prompts_have_the_form_of_the_harnesss_own():
    question = Question("1", "Which?", {"A": "one", "B": "two"}, ["B"])
    assert prompts.prompt("medqa", question) == "Question: Which?\nA. one\nB. two\nAnswer:"
    assert prompts.prompt("medmcqa", question) == "Question: Which?\nChoices:\nA. one\nB. two\nAnswer:"
    question = question._replace(text="Aim.\n\nResult.\n\nDoes it?")
    assert prompts.prompt("pubmedqa", question) == "Abstract: Aim.\nResult.\nQuestion: Does it?\nAnswer:"


@pytest.mark.parametrize(
    ("reply", "letters"),
    [
        (" B", "B"),
        ("b.", "B"),
        ("**(C)** Aspirin", "C"),
        ("B. A rash", "B"),
        ("B) C. difficile", "B"),
        ("A, C.", "AC"),
        ("ACD", "ACD"),
        ("(A), (B), and (D)", "ABD"),
        ("A patient like this needs rest. The answer is D because of that.", "D"),
        ("Answer: A\nNo, wait.\nANSWER: C", "C"),
        ("答案：BD", "BD"),
        ("A 45-year-old", ""),
        ("B-cell lymphoma", ""),
        ("Aspirin", ""),
        ("The answer is a drug.", ""),
        ("A or B", ""),
        ("E", ""),
        ("", ""),
    ],
)
def test_a_word_is_not_read_as_a_letter(reply, letters):
    assert prompts.read_reply(reply, list("ABCD")) == set(letters)


def test_yes_no_and_maybe_are_read_as_words():
    replies = ["Yes, it does.", "The answer is no.", "Nothing shows it", "No doubt it does"]
    read = [prompts.read_reply(reply, ["yes", "no", "maybe"]) for reply in replies]
    assert read == [{"yes"}, {"no"}, set(), set()]


@pytest.fixture
def evaluate(user):
    """With a model that gives "B" to one question, and "A, C." to those with several answers."""
    lm_eval = pytest.importorskip("lm_eval", reason="needs the lm-eval extra")
    from lm_eval.models.dummy import DummyLM
    from lm_eval.tasks import TaskManager

    def reply(request):
        return " A, C." if request.args[0].endswith("Give them all.\nAnswer:") else " B"

    class Model(DummyLM):
        def loglikelihood(self, requests):
            return [(-float(one.args[1] != reply(one)), False) for one in requests]

        def generate_until(self, requests):
            return list(map(reply, requests))

    def run(task, **options):
        folder, given = user.json("tasks")["folder"], {"api_key": "s3cret", "table": "train-mcq"}
        manager = TaskManager(include_path=folder, include_defaults=False, metadata=given)
        return lm_eval.simple_evaluate(
            Model(), tasks=[task], task_manager=manager, bootstrap_iters=0, torch_random_seed=None, **options
        )

    return run


@pytest.mark.parametrize("task", ["datamgr_bank_test_mcq", "datamgr_bank_test_mcq_gen"])
def test_lm_eval_gives_nothing_for_part_of_an_answer_and_saves_no_secret(user, evaluate, task):
    hold(user)
    results = evaluate(task, num_fewshot=2)
    assert [sample["acc"] for sample in results["samples"][task]] == [1, 1, 0]
    prompt = results["samples"][task][0]["arguments"][0][0]
    assert "Answer: A, B.\n\n" in prompt and prompt.count("First?") == 1 and "Second?" not in prompt
    facts = results["configs"][task]["metadata"]["datamgr"]
    assert (facts["table"], facts["fewshot"]["table"]) == ("test-mcq", "train-mcq")
    assert "s3cret" not in json.dumps(results, default=str)


def test_lm_eval_does_not_fall_back_on_the_test_split(user, evaluate):
    hold(user, test=TEST)
    assert evaluate("datamgr_bank_test_mcq")["n-samples"]["datamgr_bank_test_mcq"]["effective"] == 3
    with pytest.raises(datamgr.UsageError, match="no test split"):
        evaluate("datamgr_bank_test_mcq", num_fewshot=1)


def test_inspect_gives_nothing_for_part_of_an_answer(user, tmp_path):
    inspect_ai = pytest.importorskip("inspect_ai", reason="needs the inspect extra")
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    from datamgr.harnesses.inspect_tasks import mcq

    def reply(messages, *_):
        output = ModelOutput.from_content(
            "mock", f"ANSWER: {'B' if 'First?' in messages[-1].text else 'A,C'}"
        )
        output.usage = ModelUsage()  # or the mock downloads a tokenizer to count with
        return output

    hold(user)
    model = get_model("mockllm/model", custom_outputs=reply)
    (log,) = inspect_ai.eval(mcq("bank", "test-mcq", fewshot=2), model, log_dir=str(tmp_path), display="none")
    assert [sample.scores["choice"].value for sample in log.samples] == ["C", "C", "I"]
    assert "Taught?" in log.samples[0].messages[0].text and "Taught?" not in log.plan.model_dump_json()
    assert log.eval.metadata["datamgr"]["fewshot"]["table"] == "train-mcq"
