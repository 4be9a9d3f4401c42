"""How a run made an output. In a lock file it comes from anyone, so no path in it leaves the project."""

import re
import shlex
from typing import Annotated

from pydantic import AfterValidator, Field

from datamgr.catalog.base import RelativePath, Sha256, Strict
from datamgr.words import one_line

MOST_CODE_FILES = 1000
# {NAME@VERSION} is a dataset's folder, and {NAME@VERSION:PATH} one of its files.
REFERENCE = re.compile(r"\{(?P<ref>[\w.+-]+@[\w.+-]+)(?::(?P<path>[^{}]+))?\}")
_WORD_START = r"""(?:^-\w|^|[\s=,;:'"(<>|@])"""
_ABSOLUTE = re.compile(_WORD_START + r"(~?(/|/{3,})(?!dev/(null|std))[\w.]|[A-Za-z]:\\\w)")
_UPWARDS = re.compile(rf"({_WORD_START}|/)\.\.([/\\]|$)")


def check_argument(text: str) -> str:
    if _ABSOLUTE.search(text) or _UPWARDS.search(text):
        raise ValueError("has an absolute path, or one that leaves the project's folder")
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("is not valid text")
    return text


class Used(Strict):
    inputs: dict[str, list[RelativePath]] = {}  # by NAME@VERSION; no file means all
    code: dict[RelativePath, Sha256] = {}  # the project's files that it read
    packages: dict[str, str] = {}  # versions, Python's own among them


class Step(Used):
    command: Annotated[list[Annotated[str, AfterValidator(check_argument)]], Field(min_length=1)]
    output: RelativePath
    folder: RelativePath | None = None  # the output or a folder above it, which was there before the run

    @property
    def shown(self) -> str:
        return one_line(shlex.join(self.command))
