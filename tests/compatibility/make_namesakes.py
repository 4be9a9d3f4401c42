"""Made `namesakes/`, when run with release 0.1.0 installed: make_namesakes.py SCRATCH_FOLDER NEW_FOLDER"""

import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from standins.namesakes import RAW, SAFETY, SITE, USMLE, served
from support import User

LOCKED = {
    "medqa": (f"{SITE}ours.csv", "MIT"),
    "MedAlign": (f"{SITE}aligned.csv", "CC0-1.0"),
    "labels": (f"{SITE}labels.csv", "MIT", "--parent", "medqa"),
    "usmle": (f"hf://datasets/{USMLE}", "MIT"),
    "mimiciv": ("physionet://mimiciv/3.1", "physionet-credentialed-1.5.0"),
    "ptb-xl": ("physionet://ptb-xl/1.0.3", "CC-BY-4.0"),
}


def main(scratch, out):
    os.environ |= {"LOGNAME": "researcher", "DATAMGR_PASSPHRASE": "fixture passphrase"}
    out.mkdir()
    user = User(scratch / "home")
    for name, (source, *terms) in {**LOCKED, "safety": (RAW + SAFETY, "MIT")}.items():
        user.run("add", name, source, "--terms", *terms)
    user.accept("mimiciv")
    with served(user):
        user.run("fetch", *LOCKED, "safety")
    user.run("key", "add", "key-file", scratch / "store.key")
    user.run("lock", *LOCKED, "--output", out / "datamgr.lock")
    shutil.copy(scratch / "store.key", out)
    unwanted = shutil.ignore_patterns(".gitignore", "locks", "partial", "config.toml")
    shutil.copytree(user.home, out / "home", ignore=unwanted)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
