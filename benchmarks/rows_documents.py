"""Recording many small files in place: XML as one table, laid out as MedQuAD is, and beside `dvc add`."""

import hashlib
import json
import os
import random
import shutil
from pathlib import Path

from bench import Bench, remove
from made_up import imaging_project, random_files
from race import SLOW_RUNS, Entrant, Target, faster, race, within

_TABLE = '\n[[tables]]\nname = "pairs"\nfile = "*.xml"\nrow_element = "QAPair"\n'
_WORDS = ("a", "made-up", "knee", "aches", "after", "rest", "and", "the", "rash", "fades", "within", "days")


def record(bench: Bench) -> list[Target]:
    count = bench.scaled(11_000)
    data = bench.data("documents", lambda folder: _documents(folder, count))
    contents = [file.read_bytes() for file in data.rglob("*.xml")]
    hashes = sorted(hashlib.sha256(content).hexdigest() for content in contents)
    pairs = sum(content.count(b"<QAPair ") for content in contents)

    def new_home() -> Path:
        home = bench.home_for("documents", data)
        with open(home / "catalog" / "recipes" / "documents.toml", "a") as recipe:
            recipe.write(_TABLE)
        return home

    def recorded(_: str) -> bool:
        shown = bench.shown(home, "documents")
        counts = [table["rows"] for table in shown["tables"]]
        return counts == [pairs] and sorted(file["sha256"] for file in shown["files"]) == hashes

    def counted(output: str) -> bool:
        *found, total = output.split()
        return int(total) == pairs and sorted(found) == hashes

    home = new_home()
    entrants = [
        Entrant("datamgr fetch", bench.datamgr("fetch", "documents"), recorded, home, None, new_home, data),
        Entrant("lxml and hashlib", bench.peer("count_with_lxml.py", data), counted, reads=data),
    ]
    title = f"Record {count:,} XML files ({sum(map(len, contents)) / 1e6:,.0f} MB) as one table"
    ours, bare = race(bench, title, entrants)
    return [within(ours, bare, 2)]


def in_place(bench: Bench) -> list[Target]:
    count = 2 * bench.scaled(20_000)
    plain = bench.data("small-files", lambda folder: random_files(folder, count, 2048)) / "files"
    images = bench.data(f"images-{count}", lambda folder: imaging_project(folder, count // 2))
    return [
        _beside_dvc(bench, f"Record {count:,} x 2 KiB", plain, count),
        _beside_dvc(bench, f"Record {count:,} files, and count the rows of half of them", images, count),
    ]


def _beside_dvc(bench: Bench, title: str, data: Path, count: int) -> Target:
    home, repository = bench.home_for("files", data), bench.scratch / "dvc"

    def new_repository() -> None:
        shutil.copytree(data, bench.fresh("dvc") / "files", copy_function=os.link)
        remove(Path(bench.env["DVC_SITE_CACHE_DIR"]))  # which remembers each file's hash
        bench.run([bench.theirs / "dvc", "init", "--no-scm"], cwd=repository)

    entrants = [
        Entrant(
            "datamgr fetch",
            bench.datamgr("fetch", "files", "--json"),
            lambda out: json.loads(out)["datasets"][0]["files"] == count,
            home,
            prepare=lambda: bench.home_for("files", data),
            reads=data,
        ),
        Entrant(
            "dvc add",
            [bench.theirs / "dvc", "add", "files"],
            lambda _: f"nfiles: {count}\n" in (repository / "files.dvc").read_text(),
            cwd=repository,
            prepare=new_repository,
            reads=data,
        ),
    ]
    return faster(*race(bench, title, entrants, SLOW_RUNS), least=2)


def _documents(folder: Path, count: int) -> None:
    chance = random.Random(0)

    def text(least: int, most: int) -> str:
        return " ".join(chance.choices(_WORDS, k=chance.randint(least, most)))

    for number in range(count):
        pairs = "".join(
            f'<QAPair pid="{pair}">\n<Question qid="{number}-{pair}" qtype="information">{text(5, 12)}?'
            f"</Question>\n<Answer>{text(20, 250)}.</Answer>\n</QAPair>\n"
            for pair in range(chance.randint(1, 7))
        )
        file = folder / f"source-{number % 12}" / f"{number:07}.xml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(
            f'<?xml version="1.0" encoding="UTF-8"?>\n<Document id="{number}">\n<Focus>{text(2, 5)}</Focus>\n'
            f"<FocusAnnotations><Category>Disease</Category><UMLS><CUIs><CUI>C{number:07}</CUI></CUIs></UMLS>"
            f"</FocusAnnotations>\n<QAPairs>\n{pairs}</QAPairs>\n</Document>\n"
        )
