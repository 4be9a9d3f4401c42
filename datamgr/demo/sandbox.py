"""A scratch home whose catalog has the made-up datasets, and the loopback server that offers them."""

import os
import sys
import tempfile
import threading
from contextlib import ExitStack, chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

import tomli_w

from datamgr.demo import material
from datamgr.operations.fetch import fetch
from datamgr.operations.verify import verify
from datamgr.store.private_files import write_private
from datamgr.workspace import Workspace


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        """Answer as the made-up online service."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()


class Sandbox(ExitStack):
    """While it is entered, the environment and the working folder point at the scratch home."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="datamgr-demo-")))
            handler = partial(_QuietHandler, directory=str(self.folder / "site"))
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            self._address = f"http://127.0.0.1:{server.server_port}/"

            # A key file of its own keeps the demo out of the user's keyring and config folder.
            settings = {"DATAMGR_KEY_FILE": str(self.folder / "demo.key"), "DATAMGR_PASSPHRASE": ""}
            settings |= {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1", "GITHUB_ACTIONS": ""}
            # The demo's `python` is this one, and none of its requests is for the user's proxy.
            settings["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
            settings |= {name: "" for name in os.environ if name.lower().endswith("_proxy")} | settings
            stack.enter_context(patch.dict(os.environ, settings))
            stack.enter_context(chdir(self.folder))
            self.workspace = stack.enter_context(self._new_home("home"))
            for path, content in material.files().items():
                write_private(self.folder / path, content)
            self.push(stack.pop_all())
        return self

    def move_to_an_empty_home(self) -> None:
        self.enter_context(self._new_home("other-lab"))

    def corrupt(self, name: str, path: str) -> None:
        """Flip one bit, and keep the size and the time."""
        file = self.workspace.dataset(name).managed / path
        before, content = file.stat(), bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def prepare_for_tui(self) -> None:
        """One dataset verified, one damaged, and one waiting for its terms to be accepted."""
        fetch(self.workspace, ["demo-questions", "demo-exam"]).raise_if_failed()
        self.corrupt("demo-exam", "test.jsonl")
        verify(self.workspace)

    def _new_home(self, name: str) -> Workspace:
        home = self.folder / name
        config = {"rewrite": dict.fromkeys((material.SITE, material.SERVICE), self._address)}
        write_private(home / "config.toml", tomli_w.dumps(config).encode())
        os.environ["DATAMGR_HOME"] = str(home)
        workspace = Workspace(home)
        workspace.store.db.open()
        return workspace
