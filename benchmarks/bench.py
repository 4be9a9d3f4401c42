"""The work folder: an environment for datamgr, one for its peers, and the data."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PEERS = ("bagit", "datasets", "dvc", "lxml", "pandas", "pooch")
_PROJECT = ("datamgr", "licenses", "manifests", "recipes", "tui", "pyproject.toml", "README.md")
_FOREIGN_SETTINGS = ("DATAMGR_", "DBUS_", "DVC_", "PYTHON")

Command = list[Any]


def remove(*folders: Path) -> None:
    for folder in folders:
        if folder.exists():
            shutil.rmtree(folder)


class Bench:
    def __init__(self, work: Path, scale: float, runs: int | None) -> None:
        self.work, self.scale, self.runs = work, scale, runs
        self.ours, self.theirs = work / "datamgr" / "bin", work / "peers" / "bin"
        self.scratch = work / "scratch"
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN_SETTINGS)
        } | {
            "DATAMGR_KEY_FILE": str(work / "datamgr.key"),
            "DVC_NO_ANALYTICS": "1",
            "DVC_GLOBAL_CONFIG_DIR": str(work / "dvc"),
            "DVC_SITE_CACHE_DIR": str(work / "dvc" / "cache"),
            "HF_HOME": str(work / "scratch" / "hf"),
            "HF_HUB_OFFLINE": "1",
            "no_proxy": "127.0.0.1",
        }

    def install(self) -> None:
        """datamgr goes in afresh from a wheel, so that it is today's code, compiled as a user's is."""
        (self.work / "dvc").mkdir(parents=True, exist_ok=True)
        (self.work / "dvc" / "config").write_text("[core]\nanalytics = false\ncheck_update = false\n")
        for tools in (self.ours, self.theirs):
            if not (tools / "pip").exists():
                self.run([sys.executable, "-m", "venv", tools.parent])
        if not (self.theirs / "datasets-cli").exists():
            self.run([self.theirs / "pip", "install", *PEERS])
        source = self.fresh("source")
        for name in _PROJECT:
            copy = shutil.copytree if (HERE.parent / name).is_dir() else shutil.copy
            copy(HERE.parent / name, source / name)
        self.run([self.ours / "pip", "wheel", "--no-deps", "--wheel-dir", source, source])
        self.run([self.ours / "pip", "uninstall", "--yes", "datamgr"])
        self.run([self.ours / "pip", "install", *source.glob("*.whl"), "pandas"])

    def versions(self) -> str:
        packages = json.loads(self.run([self.theirs / "pip", "list", "--format", "json"]))
        peers = [f"{one['name']} {one['version']}" for one in packages if one["name"] in PEERS]
        return ", ".join([self.run([self.ours / "datamgr", "--version"]).strip(), *peers])

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.scale))

    def data(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder that is made once for each scale."""
        folder = self.work / "data" / f"{name}-{self.scale:g}"
        made = folder.with_name(f"{folder.name}.made")
        if not made.exists():
            remove(folder)
            folder.mkdir(parents=True)
            make(folder)
            made.touch()
        return folder

    def fresh(self, name: str) -> Path:
        remove(self.scratch / name)
        (self.scratch / name).mkdir(parents=True)
        return self.scratch / name

    def run(self, command: Command, *, home: Path | None = None, cwd: Path | None = None) -> str:
        """Untimed. A failure ends the benchmark."""
        env = self.env | {"DATAMGR_HOME": str(home or self.scratch / "no-home")}
        words = list(map(str, command))
        done = subprocess.run(words, env=env, cwd=cwd or self.work, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}")
        return done.stdout

    def datamgr(self, *arguments: object) -> Command:
        return [self.ours / "datamgr", *arguments]

    def peer(self, script: str, *arguments: object) -> Command:
        return [self.theirs / "python", HERE / "peers" / script, *arguments]

    def shown(self, home: Path, name: str) -> Any:
        return json.loads(self.run(self.datamgr("show", name, "--json"), home=home))

    def hashes(self, home: Path, name: str) -> dict[str, str]:
        return {file["path"]: file["sha256"] for file in self.shown(home, name)["files"]}

    def home_for(self, name: str, folder: Path) -> Path:
        """A new home with a recipe for the folder, which is not yet recorded."""
        home = self.fresh(f"home-{name}")
        self.run(self.datamgr("add", name, folder, "--terms", "MIT"), home=home)
        return home
