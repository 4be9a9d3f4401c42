"""What the catalog's models share: strictness, and the kinds of text that they accept."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, computed_field

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._+-]{0,98}[A-Za-z0-9])?")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_UNSAFE_PART = re.compile(r"[/\\]\.{0,2}[/\\]")
_UNSAFE_TEXT = re.compile(r"[A-Za-z]:|.*[\x00-\x1f\x7f]")


class Strict(BaseModel):
    """Read from a file: an unknown key or a value of the wrong type is a mistake."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)


# NAME, or NAME@VERSION where several are known, for messages. JSON gives the name and version apart.
UnambiguousName = Annotated[str, Field(exclude=True)]


class Result(BaseModel):
    """Made by an operation, and rendered by the terminal, `--json`, the TUI and the reports."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class PassOrFail(Result):
    """Of a check, whose command exits 1 unless it is `ok`."""

    ok: bool

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


class WithExitStatus(Result):
    """Of work that can fail in several ways, and is `ok` where its exit status is 0."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.exit_status

    @property
    def exit_status(self) -> int:
        raise NotImplementedError


class DatasetResult(Result):
    """About one dataset. `Dataset.names` gives these fields."""

    name: str
    version: str
    unambiguous_name: UnambiguousName = ""

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"


def check_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError("use letters, digits and . _ + -, starting and ending with a letter or digit")
    return text


def check_relative_path(text: str) -> str:
    """Refuse a path that could leave its folder on any platform."""
    if _UNSAFE_TEXT.match(text) or _UNSAFE_PART.search(f"/{text}/"):
        raise ValueError("must be a relative path with no empty, `.` or `..` part and no control character")
    return text


def check_sha256(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not _SHA256.fullmatch(digest):
        raise ValueError(f"a SHA-256 has 64 hexadecimal digits, and this has {len(digest)} characters")
    return digest


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower_case)
Name = Annotated[str, AfterValidator(check_name)]
RelativePath = Annotated[str, AfterValidator(check_relative_path)]
Sha256 = Annotated[str, AfterValidator(check_sha256)]
