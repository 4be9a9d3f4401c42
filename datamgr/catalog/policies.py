"""An organisation's rules, from every file that sets any. Each is asked in turn, so the strictest holds."""

import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import platformdirs

from datamgr.catalog.base import Strict
from datamgr.catalog.config import Rules
from datamgr.catalog.hosts import is_within
from datamgr.catalog.reading import read_model

Switch = Literal["allow_exports", "commercial", "allow_key_file", "require_guard"]
Opening = Literal["permission", "metrics", "internal"]  # the ways in which a host is opened


class PolicyFile(Strict):
    format_version: Literal[1] = 1
    policy: Rules


class Policy(NamedTuple):
    files: dict[Path, Rules]  # the machine's, the catalogs', and last the user's config

    def tightened_in(self, switch: Switch) -> Path | None:
        """The first file that moves it from its default, which is the loosest setting."""
        loosest = Rules.model_fields[switch].default
        return next((file for file, rules in self.files.items() if getattr(rules, switch) != loosest), None)

    def objection(self, opening: Opening, host: str | None) -> str | None:
        """Why the host may not be opened in this way. None stands for any host at all."""
        key = "internal_hosts" if opening == "internal" else "online_hosts"
        for file, rules in self.files.items():
            if (listed := getattr(rules, key)) is None:
                continue
            inside = rules.internal_hosts if opening == "metrics" else None
            if not (host and any(is_within(host, entry) for entry in [*listed, *(inside or ())])):
                return f"`{key}` in {file} permits {'only ' + ', '.join(listed) if listed else 'no host'}."
        return None

    @property
    def digests(self) -> dict[Path, str]:
        """For each file that sets a rule. The same rules have the same digest on every machine."""
        stated = {file: rules.model_dump_json(exclude_defaults=True) for file, rules in self.files.items()}
        return {f: hashlib.sha256(text.encode()).hexdigest() for f, text in stated.items() if text != "{}"}


def policy_files(catalogs: Iterable[Path]) -> list[Path]:
    """Where one may lie. XDG_CONFIG_DIRS only adds places: desktops and module systems replace its value."""
    system = "/etc/xdg/datamgr" if sys.platform == "linux" else platformdirs.site_config_dir("datamgr", False)
    listed = os.environ.get("XDG_CONFIG_DIRS", "").split(os.pathsep)
    more = [one for one in listed if os.path.isabs(one) and os.access(one, os.X_OK)]  # `su` keeps another's
    folders = [Path(system), *(Path(one, "datamgr") for one in more), *catalogs]
    return [folder / "policy.toml" for folder in folders]


def stamp(file: Path) -> tuple[int, int] | None:
    """It changes when the file does. None only where there is surely no such file."""
    try:
        status = file.stat()
    except (FileNotFoundError, NotADirectoryError):
        return (0, 0) if os.path.islink(file) else None
    except OSError:
        return 0, 0
    return status.st_ctime_ns, status.st_size


def read_policy(files: Iterable[Path], config: Path, own: Rules) -> Policy:
    """A file that cannot be read is an error, since going on without it would loosen the rules."""
    stated = {file: read_model(PolicyFile, file).policy for file in files if stamp(file)}
    return Policy(stated | {config: own})
