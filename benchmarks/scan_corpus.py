"""The shipped recipes' tables, as far as a folder of real files has them."""

from pathlib import Path

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.tables import Layout, find_path
from datamgr.formats import read_rows
from datamgr.leaks.decode.pieces import leaves
from datamgr.leaks.index.content import HeldFile, HeldTable
from datamgr.store.hashing import digest_file

# The same records as an official table, in another file: its name, and the columns if they differ.
SAMPLES = {
    ("cmexam", "val"): ("cmexam-val.csv", None),
    ("cmb", "clin"): ("cmb-clin.json", None),
    ("healthsearchqa", "all"): ("healthsearchqa-questions.csv", ["question"]),
}
WITHOUT_TEXT = {"jama_links.json", "CMB-test-choice-answer.json", "test_ground_truth.json"}


def find_tables(folder: Path) -> dict[str, list[HeldTable]]:
    paths = sorted(file.as_posix() for file in folder.rglob("*") if file.is_file())
    datasets = {}
    for recipe in shipped_catalog().recipes.values():
        # File names such as train.csv repeat, so only pinned bytes will do.
        pinned = {pin.sha256 for pin in shipped_catalog().pins_for(recipe).files}
        for table in (one for one in recipe.tables if not one.aligned):  # each is read from one file
            sample, columns = SAMPLES.get((recipe.name, table.name), (None, None))
            for path in find_path(sample or table.file.rpartition("/")[2], paths):
                digest = digest_file(path)
                if (sample or digest.sha256 in pinned) and Path(path).name not in WITHOUT_TEXT:
                    held = HeldFile(Path(path), digest.bytes, digest.sha256)
                    layout = Layout() if sample else table
                    found = HeldTable(held, layout, table.id_columns, columns or table.text_columns)
                    datasets.setdefault(recipe.name, []).append(found)
    return datasets


def distinct_records(tables: list[HeldTable]) -> list[tuple[str, ...]]:
    """The cells that the recipe indexes."""
    records = (
        tuple(leaves([row.get(column) for column in table.text_columns or row]))
        for table in tables
        for row in read_rows(table.held.file, table.layout)
    )
    return list(dict.fromkeys(records))
