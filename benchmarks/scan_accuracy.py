"""How much `scan` finds, and how often it is wrong. See docs/measurements/scan-accuracy.md.

python benchmarks/scan_accuracy.py DATA_FOLDER
"""

import argparse
import csv
import random
import re
import sysconfig
import tempfile
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

from scan_carriers import CARRIERS
from scan_corpus import distinct_records, find_tables

from datamgr.leaks.index.build import build_index
from datamgr.leaks.index.content import read_content
from datamgr.leaks.inputs import Bytes, files_under
from datamgr.leaks.match.probe import Search, Target
from datamgr.leaks.scanner import scan_inputs

KEY = bytes(32)  # no result depends on it
WORD = re.compile(r"\W*\w\S*")
CHINESE = re.compile("[\u4e00-\u9fff]")
LABELS = Path(__file__).with_name("scan_labels.csv")  # model-labelled


def index_all(datasets, folder):
    targets = []
    for name, tables in datasets.items():
        files = list(dict.fromkeys(table.held for table in tables))
        content = read_content(name, sum(held.bytes for held in files), files, tables, lambda _: None)
        targets.append(Target(name, build_index(folder / name, KEY, "", content)))
    return Search(KEY, targets, [])


def draw(cells, length, count, seed):
    """Every stretch of that length is as likely as any other, templates and all."""
    chance = random.Random(seed)
    cells = [(name, units) for name, units in cells if len(units) >= length]
    for name, units in chance.choices(cells, [len(units) - length + 1 for _, units in cells], k=count):
        start = chance.randrange(len(units) - length + 1)
        yield name, "".join(units[start : start + length]).strip()


def planted(search, records, count, seed):
    english, chinese = [], []
    for name, rows in records.items():
        for cell in (cell for row in rows for cell in row):
            if 2 * len(CHINESE.findall(cell)) > len(cell):
                chinese.append((name, "".join(cell.split())))
            else:
                english.append((name, WORD.findall(cell)))
    samples = [list(draw(english, 30, count, seed)), list(draw(chinese, 40, count, seed))]
    print(f"\nPlanted passages found, of {count:,}\n{'':18}{'30 words':>10}{'40 Chinese':>12}")
    least = 1
    for file, carry in CARRIERS.items():
        shares = []
        for passages in samples:
            results = scan_inputs(search, [Bytes(file, carry(text)) for _, text in passages], jobs=1)
            pairs = zip(passages, results, strict=True)
            shares.append(sum(name in datasets_in(scanned) for (name, _), scanned in pairs) / count)
        print(f"{file:18}{shares[0]:>10.2%}{shares[1]:>12.2%}", flush=True)
        least = min(least, *shares)
    return least >= 0.99


def datasets_in(scanned):
    return {dataset for _, dataset in scanned.found}


def standard_library(search):
    sources = Path(sysconfig.get_path("stdlib")).rglob("*.py")
    inputs = list(files_under(file for file in sources if "site-packages" not in file.parts))
    flagged = [scanned.input.path for scanned in scan_inputs(search, inputs) if scanned.found]
    size = sum(item.size for item in inputs)
    print(f"\nStandard library: {len(flagged)} findings in {len(inputs):,} files of {size / 1e6:.1f} MB")
    return not flagged


def between_datasets(search, records, explain):
    """Each record is scanned alone for every other dataset, with no open dataset to excuse it."""
    with LABELS.open(newline="") as stream:
        labels = {(row["record"], row["taken_for"]): row["label"] for row in csv.DictReader(stream)}
    inputs = [Bytes(name, "\n".join(row).encode()) for name, rows in records.items() for row in rows]
    counts, wrong = Counter(), set()
    for scanned in scan_inputs(search, inputs):
        for other in datasets_in(scanned) - {scanned.input.path}:
            label = labels.get((scanned.sha256[:12], other), "unlabelled")
            counts[" and ".join(sorted([scanned.input.path, other])), label] += 1
            if label != "overlap":
                wrong.add(scanned.sha256)
            if explain and label == "unlabelled":
                print(f"\n{scanned.sha256[:12]},{scanned.input.path},{other}")
                print(shared_text(scanned.input.data.decode(), records[other]))
    size = sum(item.size for item in inputs)
    print(f"\nBetween {len(records)} datasets: {len(inputs):,} records of {size / 1e6:.1f} MB")
    for (pair, label), count in sorted(counts.items()):
        print(f"{pair:34}{label:12}{count:>5}")
    print(f"False alarms, counting the unlabelled: {len(wrong)} records, {len(wrong) / len(inputs):.3%}")


def shared_text(text, rows):
    """What a record has in common with the most similar row, for whoever labels it."""
    text = re.sub(r"\s+", " ", text.lower())
    step = 8 if CHINESE.search(text) else 30
    stretches = {text[at : at + step] for at in range(0, len(text) - step, step // 2)}
    others = (re.sub(r"\s+", " ", " ".join(row).lower()) for row in rows)
    other = max(others, key=lambda other: sum(stretch in other for stretch in stretches))
    blocks = SequenceMatcher(None, text, other, autojunk=False).get_matching_blocks()
    shared = [text[block.a : block.a + block.size] for block in blocks if block.size >= step]
    return f"{sum(map(len, shared))} of {len(text)} and {len(other)} characters: {' … '.join(shared)[:260]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the datasets' files, at any depth")
    parser.add_argument("--passages", type=int, default=5000, help="for each language and format")
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--explain", action="store_true", help="print the text behind unlabelled findings")
    parser.add_argument("--without", nargs="*", default=[], metavar="NAME", help="datasets to leave out")
    options = parser.parse_args()
    datasets = {
        name: found for name, found in find_tables(options.data).items() if name not in options.without
    }
    records = {name: distinct_records(tables) for name, tables in datasets.items()}
    print(", ".join(f"{name} {len(rows):,}" for name, rows in records.items()))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        search = index_all(datasets, Path(folder))
        met = [planted(search, records, options.passages, options.seed), standard_library(search)]
        between_datasets(search, records, options.explain)
    raise SystemExit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
