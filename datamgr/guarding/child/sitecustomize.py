"""Python imports this as it starts. It installs the guard's hook, and then runs the module that it hides."""

import os
import sys


def _install() -> None:
    if not hasattr(sys, "addaudithook"):
        sys.stderr.write("datamgr: Python before 3.8 uses the guard's proxy, but is not held to it.\n")
        return
    try:
        settings = __import__("datamgr_link").read_settings()
        if settings:
            __import__("datamgr_hook").install(settings)
    except Exception:
        # Python would print a line and go on, unguarded.
        sys.stderr.write("datamgr: the guard's hook could not be installed, so this Python was stopped.\n")
        os._exit(3)


def _run_hidden() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", None) != "sitecustomize":
            raise
        sys.modules["sitecustomize"] = this


if __name__ == "sitecustomize":
    _install()
    _run_hidden()
