"""The demo's datasets. All of their text is made up here, and none describes a real person."""

import csv
import hashlib
import io
import json
import random
from typing import Any

import tomli_w

SITE = "https://demo.invalid/"  # reserved, so it can never be a real host
_WORDS = """
    amber badger candle dune ember fern glacier harbour island juniper kettle lantern meadow nutmeg orchard
    pebble quartz river saffron thistle umber violet walnut yarrow zephyr gently slowly rarely often carries
    follows gathers mends borrows counts paints under beside beyond before after quiet narrow golden hollow
"""
TERMS = {
    "id": "demo-agreement",
    "title": "A made-up data use agreement",
    "summary": "Research use only, by the person who accepts. The data may not be passed on.",
    "needs_acceptance": True,
    "permissions": {
        "redistribute": {"verdict": "forbidden", "reason": "The agreement does not let you share the data."},
        "commercial": {"verdict": "unclear", "reason": "The agreement speaks of research only."},
        "train": {
            "verdict": "conditional",
            "reason": "Training is research.",
            "conditions": ["research only"],
        },
        "online-service": {"verdict": "forbidden", "reason": "A service is a third party."},
    },
}

SERVICE = "https://llm.invalid/"
EVAL_SCRIPT = f"""\
import contextlib, json, urllib.error, urllib.request
import datamgr

def ask(prompt):
    body = json.dumps({{"messages": [{{"role": "user", "content": prompt}}]}}).encode()
    with contextlib.suppress(urllib.error.HTTPError):
        urllib.request.urlopen("{SERVICE}v1/chat/completions", body)

ask(next(datamgr.load("demo-questions", "train"))["question"])
note = next(datamgr.load("demo-notes"))["text"]
ask(" ".join(note.split()[:5]))
"""
TRAIN_SCRIPT = """\
import os, pathlib
import datamgr

rows = list(datamgr.load("demo-notes"))
os.mkdir("ckpt", 0o700)
pathlib.Path("ckpt/model.safetensors").write_bytes(os.urandom(len(rows)))
"""


def note_text(number: int) -> str:
    return f"{_sentences(f'note {number}', 4)}\n{_sentences(f'plan {number}', 4)}"


def files() -> dict[str, bytes]:
    """What the server offers under site/, and the catalog that describes it under home/."""
    questions = [
        {"id": n, "question": _sentences(f"question {n}", 1).replace(".", "?"), "answer": "ABCD"[n % 4]}
        for n in range(1, 241)
    ]
    notes = [{"note_id": f"N{n:06}", "text": note_text(n)} for n in range(1, 401)]
    exam = [{"id": n, "问题": f"第{n}题：这是虚构的示例。", "答案": "ABCD"[n % 4]} for n in range(1, 61)]
    splits = {"train.csv": questions[:200], "test.csv": questions[200:]}
    return {
        f"home/catalog/licenses/{TERMS['id']}.toml": tomli_w.dumps(TERMS).encode(),
        **_made_up("demo-questions", "open questions", "CC-BY-4.0", splits),
        **_made_up("demo-notes", "restricted notes", "demo-agreement", {"notes.csv": notes}),
        **_made_up("demo-exam", "exam in Chinese (虚构试题)", "unstated", {"test.jsonl": exam}),
    }


def _made_up(name: str, what: str, terms: str, tables: dict[str, list[dict[str, Any]]]) -> dict[str, bytes]:
    stems = {file: file.partition(".")[0] for file in tables}
    data = {file: _encoded(file, rows) for file, rows in tables.items()}
    recipe = {
        "name": name,
        "title": f"Made-up {what}",
        "description": "Made up for the demo. It is not medical data.",
        "terms": terms,
        "tables": [{"name": s, "file": file, "evaluation_only": s == "test"} for file, s in stems.items()],
        "sources": [{"kind": "url", "files": [{"url": f"{SITE}{name}/{file}"} for file in data]}],
    }
    manifest = {
        "name": name,
        "files": [{"path": file, "sha256": hashlib.sha256(data[file]).hexdigest()} for file in data],
        "tables": [{"name": stems[file], "rows": len(rows)} for file, rows in tables.items()],
    }
    return {
        f"home/catalog/recipes/{name}.toml": tomli_w.dumps(recipe).encode(),
        f"home/catalog/manifests/{name}.toml": tomli_w.dumps(manifest).encode(),
        **{f"site/{name}/{file}": content for file, content in data.items()},
    }


def _encoded(file: str, rows: list[dict[str, Any]]) -> bytes:
    if file.endswith(".jsonl"):
        return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _sentences(seed: str, count: int) -> str:
    chance = random.Random(seed)
    return " ".join(f"{' '.join(chance.choices(_WORDS.split(), k=11)).capitalize()}." for _ in range(count))
