import pytest


@pytest.fixture
def hold(user, tmp_path):
    """Records files as the dataset `mine`. With any keys, they are those of its one table, `rows`."""

    def record(files, terms="MIT", **keys):
        folder = tmp_path / "mine"
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        recipe = {"name": "mine", "terms": terms, "sources": [{"kind": "local", "folder": str(folder)}]}
        tables = [{"name": "rows", "file": next(iter(files), ""), **keys}] if keys else []
        user.write("recipes/mine.toml", recipe | {"tables": tables})
        user.run("fetch", "mine")
        return folder

    return record
