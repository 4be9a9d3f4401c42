"""A rebuildable run's command, as it may be published: held paths become references to their datasets."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from datamgr.catalog.addresses import is_signed
from datamgr.catalog.globs import is_glob
from datamgr.catalog.step import REFERENCE, check_argument
from datamgr.errors import RefusedError, UsageError
from datamgr.guarding.requests.contents import Message
from datamgr.guarding.watchlist import LiveWatchlist

_PATH_IN_TEXT = re.compile(r"""(?<![\w./}])/[^\s=,;:'"()<>|]+""")
_OPTION = re.compile(r"([\w.-]+=)?(.*)", re.DOTALL)
_SECRET_NAME = (
    r"(passw(or)?d|passphrase|secret|(api|access|secret)[-_]?key|(auth|access|api|hf|hub)[-_]?token)"
)
_SECRET = re.compile(
    rf"(?i:(^|\s)--?([\w-]*{_SECRET_NAME}|token)(\s|$)|({_SECRET_NAME}|(?<![\w-])-*token)=|\bbearer \S)"
    r"|://[^/\s]+:[^/\s]+@|\b(sk-|hf_|gh[pousr]_|github_pat_)[\w-]*[A-Za-z0-9]{20}|\bA[KS]IA[A-Z0-9]{16}"
)
_SECRET_VARIABLE = re.compile(r"(PASSWORD|PASSPHRASE|SECRET|TOKEN|KEY)$")
_SHORTEST_SECRET = 8
_ROUND_NUMBER = re.compile(r"\b\d+0000\b")


class Command:
    """Making one refuses what cannot be published."""

    def __init__(
        self, live: LiveWatchlist, typed: Sequence[str], environment: Mapping[str, str], output: str
    ) -> None:
        """`output` is the name of what it makes."""
        self._workspace, self._watchlist, self._output = live.workspace, live.current(), output
        program = Path(typed[0])
        # The other lab has its own Python, on its PATH.
        is_installed = program.is_absolute() and program.parent.name in ("bin", "Scripts")
        self._arguments = [program.name if is_installed else typed[0], *map(self._with_references, typed[1:])]
        self._variables = {
            name: reference
            for name, value in sorted(environment.items())
            if name.isidentifier() and name not in ("PWD", "OLDPWD", "HOME") and os.path.isabs(value)
            if (reference := self._reference(value))
        }
        secrets = [value for name, value in environment.items() if _SECRET_VARIABLE.search(name)]
        for number, argument in enumerate(self._arguments):
            _require_publishable(f"Word {number + 1} of the command", argument, secrets)
        text = Message(body="\n".join(self._arguments).encode())
        if self._watchlist.restricted and (found := self._watchlist.indexes().of_files.request(text).found):
            raise RefusedError(
                f"The command holds data of {', '.join(found)}, and --rebuildable would publish it. "
                "Let the program read that from the dataset. Nothing was run."
            )

    @property
    def named(self) -> set[str]:
        """The datasets that its arguments refer to."""
        refs = {found["ref"] for argument in self._arguments for found in REFERENCE.finditer(argument)}
        return refs & self._watchlist.held.keys()

    def with_ids_in_it(self, read: Collection[str]) -> list[str]:
        """Those of the datasets that it `read`. A round number is taken for a setting."""
        if self._watchlist.restricted.keys().isdisjoint(read):
            return []
        from datamgr.leaks.scanner import ids_in

        text = _ROUND_NUMBER.sub("", "\n".join(self._arguments))
        return [ref for ref in ids_in(self._watchlist.indexes().of_files.search, text) if ref in read]

    def published(self, inputs: Collection[str]) -> list[str]:
        """A lock file sets no variable, so one that leads to an input goes where it will be read."""
        settings = [
            f"{name}={reference}"
            for name, reference in self._variables.items()
            if any(found["ref"] in inputs for found in REFERENCE.finditer(reference))
        ]
        return ["env", *settings, *self._arguments] if settings else self._arguments

    def _with_references(self, argument: str) -> str:
        option, value = _OPTION.findall(argument)[0]
        if reference := self._reference(value):
            return f"{option}{reference}"
        return _PATH_IN_TEXT.sub(lambda path: self._reference(path[0]) or path[0], argument)

    def _reference(self, path: str) -> str | None:
        if not (os.path.exists(path) or ("/" in path and is_glob(path))):
            return None
        real, here = os.path.realpath(path), Path.cwd()
        for dataset, folder in self._watchlist.holders(os.path.join(real, "*")):
            if dataset.superseded or dataset.name == self._output or not dataset.holding:
                continue
            # The rebuild puts it in the same place, and a bare `cohort` may be no path at all.
            if dataset.recipe.step and not os.path.isabs(path) and Path(real).is_relative_to(here):
                return None
            for file in self._workspace.store.files.of(dataset.ref) if os.path.isfile(real) else ():
                if os.path.join(folder, file.location or file.path) == real:
                    return f"{{{dataset.ref}:{file.path}}}"
            is_its_own = folder == os.path.realpath(dataset.folder) and not here.is_relative_to(folder)
            if is_its_own and not os.path.isfile(real):
                return f"{{{dataset.ref}}}{real[len(folder) :]}{'/' if path.endswith('/') else ''}"
        return None


def _require_publishable(which: str, argument: str, secrets: list[str]) -> None:
    if (
        _SECRET.search(argument)
        or any(len(secret) >= _SHORTEST_SECRET and secret in argument for secret in secrets)
        or any(map(is_signed, re.findall(r"https?://[\w.:-]+/\S*", argument)))
    ):
        raise UsageError(
            f"{which} looks like a secret, and --rebuildable would publish it. "
            "Let the program read it from a variable. Nothing was run."
        )
    try:
        check_argument(argument)
    except ValueError as error:
        raise UsageError(
            f"{which} {error}, so another lab could not run it. Give a path within this folder, or "
            "`datamgr add` the data. Nothing was run."
        ) from None
