import pytest

from datamgr.catalog.terms import USES


@pytest.fixture
def documents():
    """A sound file of each kind, by its place in the home. Its address is never asked for anything."""
    clause = {"verdict": "allowed", "reason": "Clause 1.", "conditions": ["give credit"]}
    return {
        "catalog/recipes/ours.toml": {
            "format_version": 1,
            "name": "ours",
            "version": "1",
            "terms": "our-terms",
            "parents": [{"name": "meqsum", "needs": []}],
            "sources": [
                {"kind": "url", "files": [{"url": "http://127.0.0.1/a.csv", "path": "a.csv"}]},
                {"kind": "huggingface", "id": "hub", "role": "authors-mirror", "repo": "org/repo"},
                {"kind": "local", "id": "disk", "role": "authors-mirror", "folder": "here"},
            ],
            "tables": [{"name": "a", "file": "a.csv", "format": "csv", "sheet": 1, "columns": ["id"]}],
            "builds": [
                {"name": "b", "builder": "multiple-choice", "inputs": {"rows": "a"}, "settings": {"x": "y"}}
            ],
            "citations": [{"key": "k", "authors": ["Lab team"], "title": "Made up", "year": 2030}],
        },
        "catalog/manifests/ours.toml": {
            "format_version": 1,
            "name": "ours",
            "files": [{"path": "a.csv", "sha256": "0" * 64, "bytes": 1, "source": "official"}],
            "tables": [{"name": "a", "rows": 1}],
        },
        "catalog/licenses/our-terms.toml": {
            "format_version": 1,
            "id": "our-terms",
            "title": "Ours",
            "summary": "Anything goes.",
            "permissions": {use: dict(clause) for use in USES},
        },
        "config.toml": {
            "format_version": 1,
            "catalogs": ["catalog"],
            "rewrite": {"https://example.org/": "http://127.0.0.1/"},
            "network": {"connections": 2, "timeout": 5},
            "policy": {"commercial": False},
        },
    }


@pytest.fixture
def install(user):
    def install(documents):
        for path, document in documents.items():
            user.write(path.removeprefix("catalog/") if "/" in path else f"../{path}", document)

    return install
