"""TOML into models, with mistakes explained by file and key."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError

MAX_TOML_BYTES = 64 * 2**20
_MOST_MISTAKES = 5
# Python's TOML reader takes time and memory by the square of a dotted key's length.
_DEEP_KEY = re.compile(
    rb"""(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){16}""",
    re.MULTILINE,
)
# How pydantic names the types that a value may have, which are no keys of the file.
_ALTERNATIVE = re.compile(r"str|constrained-int|list\[str\]")
Model = TypeVar("Model", bound=BaseModel)


def read_toml(file: Path) -> dict[str, Any]:
    return parse_toml(read_small_file(file, MAX_TOML_BYTES), file)


def read_small_file(file: Path, most: int) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(most + 1)
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}.") from None
    if len(data) > most:
        raise UsageError(f"{file}: is larger than the limit of {most >> 20} MiB.")
    return data


def parse_toml(data: bytes, file: object) -> dict[str, Any]:
    if _DEEP_KEY.search(data):
        raise UsageError(f"{file}: is nested too deeply.")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{file}: is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{file}: is nested too deeply.") from None
    except ValueError as error:
        raise UsageError(f"{file}: is not valid TOML: {error}.") from None


def validate(model: type[Model], data: Mapping[str, Any], origin: object) -> Model:
    """`origin` names where the data came from, for the message."""
    version = data.get("format_version", 1)
    known = model.model_fields["format_version"].default if "format_version" in model.model_fields else None
    if known is not None and isinstance(version, int) and version > known:
        raise UsageError(
            f"{origin}: has format_version {version}, which is newer than this datamgr reads ({known}). "
            "Upgrade datamgr."
        )
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        # An unknown key is the likely cause of a missing one, so it comes first.
        errors = sorted(invalid.errors(include_url=False), key=lambda e: e["type"] != "extra_forbidden")
        lines = [f"{origin}: {_explain(model, error)}" for error in errors[:_MOST_MISTAKES]]
        raise UsageError("\n".join(lines)) from None


def read_model(model: type[Model], file: Path) -> Model:
    return validate(model, read_toml(file), file)


def _explain(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    location = tuple(part for part in error["loc"] if not _ALTERNATIVE.fullmatch(str(part)))
    if location[-1:] == ("[key]",):  # not quoted: an address may hold a password
        return f"a key of `{_locate(model, location[:-2])[0]}`: {error['msg'].removeprefix('Value error, ')}."
    key, siblings = _locate(model, location or error["loc"])
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key `{key}`.{suggest(str(error['loc'][-1]), siblings)}"
        case "missing":
            return f"the key `{key}` is missing."
        case "union_tag_not_found":
            return f"the key `{key}.kind` is missing."
        case "union_tag_invalid":
            kinds = context["expected_tags"].split("'")[1::2]
            return f"`{key}.kind` is not a known kind.{suggest(context['tag'], kinds)}"
        case "literal_error":
            hint = suggest(str(error["input"]), context["expected"].split("'")[1::2])
            return f"`{key}` must be {context['expected']}.{hint if 'mean' in hint else ''}"
        case "string_type":
            return f"`{key}` must be text in quotes."
        case "int_type" | "float_type" | "bool_type":
            wanted = {"int_type": "a whole number", "float_type": "a number", "bool_type": "true or false"}
            return f"`{key}` must be {wanted[error['type']]}, without quotes."
    message = error["msg"].removeprefix("Value error, ")
    return f"`{key}`: {message}." if key else f"{message}."


def _locate(model: type[BaseModel], location: tuple[int | str, ...]) -> tuple[str, list[str]]:
    """The key as it is spelled in the file, and the keys that are valid beside it."""
    key, models, siblings = "", [model], list[str]()
    for part in location:
        if isinstance(part, int):
            key += f"[{part + 1}]"
        elif len(models) > 1:  # pydantic names the member of a tagged union; the file does not
            models = [m for m in models if part in get_args(m.model_fields["kind"].annotation)]
        else:
            key += f".{part}" if key else part
            fields = {f.alias or name: f for m in models for name, f in m.model_fields.items()}
            siblings = list(fields)
            models = list(_models_in(fields[part].annotation)) if part in fields else []
    return key, siblings


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
