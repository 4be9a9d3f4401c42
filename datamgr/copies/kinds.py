"""Which files are data, and which are code, settings or a tool's own. Only data is a copy unread."""

import os
import re
from contextlib import suppress

from datamgr.copies.records import has_records

SOURCE_CODE = re.compile(r"\.(py[cix]?|sh|bash|[rR]|jl|[cm]?js|ts|java|class|jar|go|rs|c|cc|cpp|h|pl|lua)$")
# What a framework copies from the base model, or writes the same whatever the data.
_STOCK_FILE = re.compile(
    r"((tokenizer|spiece|sentencepiece(\.bpe)?)\.(json|model(\.v\d+)?)|vocab\.(txt|json|bpe)|merges\.txt"
    r"|(\w+_)?config\.json|special_tokens_map\.json|added_tokens\.json|chat_template\.(jinja|json)|tekken\.json"
    r"|[\w.]+\.index\.json|modules\.json|[\w.]+\.tiktoken|(modeling|configuration|tokenization)_\w+\.py"
    r"|training_args\.bin|scheduler\.pt|scaler\.pt|rng_state(_\d+)?\.pth|zero_to_fp32\.py|README\.md)"
)
# Its place tells before links are resolved, since a blob may lead on to a store that repositories share.
HUB_MODEL = re.compile(r"/models--([^/]+)/(?:snapshots/([^/]+)/|blobs/|refs/|\.no_exist/)")
GIT_OBJECTS = re.compile(r"(.*\.git/(?:modules/.+/)?objects/)")
GIT_OBJECT = re.compile(GIT_OBJECTS.pattern + r"([0-9a-f]{2}/(?:[0-9a-f]{2}){19,})$")
# Compilers' and installers' caches, and git's files, of which `git_objects.py` follows the objects.
NEVER_A_COPY = re.compile(
    r"/(\.git|\.triton|\.nv|torchinductor_[^/]*|torch_extensions|\.?ccache|fontconfig|\.(mypy|ruff)_cache)/"
    r"|/\.cache/(pip|uv|matplotlib|vllm|flashinfer|huggingface/xet)/|\.(pyc|nb[ic]|o|cubin|ptx)$"
    r"|/share/(zoneinfo|locale|terminfo|fonts)/"
)
# Runs of every project share these, and each asks only for its own keys.
KEYED_STORE = re.compile(r"(cache.*|_rank\d+|/mlflow)\.(db|sqlite3?)(-wal|-shm|-journal)?$")

_TOOLS_OWN = re.compile(
    r"\.(lock|pid)$|/dataset_info\.json$|/\.\w+_history$|/\.(config|ipython|jupyter)/|/(share|etc)/jupyter/"
    r"|/wandb/((.*/)?debug[^/]*\.log|.*/(requirements\.txt|wandb-metadata\.json))$|/inspect_ai/(traces|view)/"
)
_PART_OF_A_PROGRAM = re.compile(
    r"\.(ipynb|ya?ml|toml|cfg|ini|conf|env|jinja2?|j2|pem|crt|[ot]tf|css)$|/(Make|Snake|Docker)file$"
)
_TABLE = re.compile(r"\.([ct]sv|jsonl|ndjson|arrow|parquet)$")
SMALLEST = 64  # bytes; below that, two files are the same by chance
SMALL = 8192  # bytes
_LONGEST_SETTINGS = 8 * SMALL
_MANY_NUMBERS = re.compile(rb"(\b\d[\d.]*+[][,\s-]++){100}")
_COMMENT = re.compile(rb"^\s*#.*", re.MULTILINE)
# Prose in a language with spaces, or without; token ids; bytes that are no text.
_NO_SETTING = re.compile(rb"(\b[A-Za-z]+[,.;:]? ){7}|[\x80-\xff]{45}|(\b\d+[,\s]+){32}|[\0-\x08\x0e-\x1a]")


def may_hold_data(path: str) -> bool:
    """Whether a file that a run wrote could hold what it had read, in a form that no scan would find."""
    return is_named_as_data(path) and _looks_like_data(path)


def is_input(path: str) -> bool:
    """Whether a file that a run read must be accounted for."""
    if not is_named_as_data(path) or KEYED_STORE.search(path):
        return False
    if _PART_OF_A_PROGRAM.search(path):
        return path.endswith((".yaml", ".yml")) and _is_more_than_settings(path)
    return bool(_TABLE.search(path)) or _looks_like_data(path)


def is_named_as_data(path: str) -> bool:
    patterns = (SOURCE_CODE, HUB_MODEL, NEVER_A_COPY, _TOOLS_OWN)
    return not (any(one.search(path) for one in patterns) or is_stock(path))


def is_stock(path: str) -> bool:
    return bool(_STOCK_FILE.fullmatch(os.path.basename(path)))


def _looks_like_data(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as stream:
            return is_data(stream.read(SMALL + 1))
    except OSError:
        return True


def _is_more_than_settings(path: str) -> bool:
    """Settings in YAML may be long and have prompts, but no table of numbers."""
    with suppress(OSError), open(path, "rb") as stream:
        text = stream.read(_LONGEST_SETTINGS + 1)
        return len(text) > _LONGEST_SETTINGS or bool(_MANY_NUMBERS.search(text))
    return False


def is_data(head: bytes) -> bool:
    if head.startswith((b"#!", b"\x7fELF")):
        return False
    if len(head) > SMALL or b"\0" in head or _NO_SETTING.search(text := _COMMENT.sub(b"", head)):
        return True
    return has_records(text.decode(errors="replace"))
