import json
from types import SimpleNamespace

import pytest

from datamgr.builders.interface import BuildContext, Input
from datamgr.builders.registry import get_builder
from datamgr.builders.writing import write
from datamgr.catalog.tables import Layout
from standins.datasets import jsonl_bytes


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Each input is a list of rows, a (file name, bytes) pair, or that pair and a layout."""

    def run(builder, settings=None, **given):
        folder = tmp_path_factory.mktemp("build")
        inputs = {}
        for name, value in given.items():
            file, data, *layout = (f"{name}.jsonl", jsonl_bytes(value)) if isinstance(value, list) else value
            (folder / file).write_bytes(data)
            inputs[name] = Input(folder / file, *layout or [Layout()])
        context, output = BuildContext(inputs, settings or {}), folder / "output"
        written = write(get_builder(builder), context, output)
        rows = [json.loads(line) for line in output.read_bytes().splitlines()]
        return SimpleNamespace(rows=rows, odd=context.oddities, written=written)

    return run
