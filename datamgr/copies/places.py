"""Where tools leave rows."""

import os
import re
from pathlib import Path

import platformdirs

# Hugging Face keeps a loaded dataset in NAME/CONFIG/VERSION/HASH/, with a cache-*.arrow for each map.
# The maps of `to_hf()` lie beside our own Arrow copy, in HASH/COLUMNS/.
LOADED = re.compile(
    r"(?P<folder>.*/\d+\.\d+\.\d+(/\w+)?|.*/[0-9a-f]{20}/\w+(?=/cache-))/(?P<map>cache-)?[^/]+\.arrow"
)


def caches() -> list[Path]:
    """What a tool makes again if it is deleted."""
    cache = _named("XDG_CACHE_HOME", Path.home() / ".cache")
    hugging_face = _named("HF_HOME", cache / "huggingface")
    hub = _named("HF_HUB_CACHE", hugging_face / "hub")
    return [
        _named("HF_DATASETS_CACHE", hugging_face / "datasets"),
        cache / "huggingface" / "datasets",  # from before a variable was set
        *hub.glob("datasets--*"),
        _named("WANDB_CACHE_DIR", platformdirs.user_cache_path("wandb")) / "artifacts",
        _named("WANDB_DATA_DIR", platformdirs.user_data_path("wandb")) / "artifacts" / "staging",
        _named("INSPECT_CACHE_DIR", platformdirs.user_cache_path("inspect_ai")),
        platformdirs.user_data_path("inspect_ai") / "samplebuffer",
        *([Path(named)] if (named := os.environ.get("LM_HARNESS_CACHE_PATH")) else []),
    ]


def logs() -> list[Path]:
    """What is the user's own to delete: trackers' runs, histories and coding agents' transcripts."""
    here = ("logs", "mlruns", "mlflow.db", ".ipynb_checkpoints")
    at_home = (".ipython", ".python_history", ".claude/projects", ".codex/sessions", ".gemini/tmp")
    return [
        _named("WANDB_DIR", Path()) / "wandb",
        _named("INSPECT_LOG_DIR", Path("logs")),
        platformdirs.user_data_path("inspect_ai"),
        *map(Path, here),
        *(Path.home() / name for name in at_home),
    ]


def _named(variable: str, otherwise: Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or otherwise))
