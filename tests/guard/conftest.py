"""Services have names under .test, which lead only to stand-ins."""

import json
import os
import ssl
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from datamgr.guarding.proxy.certificates import BUNDLE_SETTINGS
from datamgr.guarding.session import Guard, RunOptions
from standins import datasets
from standins.api import Api
from standins.world import NAMES, OTHER, SERVICE, World
from support import COMMAND, Ran

# The user's own sitecustomize. Should the guard's hook ever fail, this keeps a child on loopback.
SAFETY_NET = """
import subprocess
import sys

def keep_to_loopback(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "", "localhost", "::1", b"localhost") and "127.0.0." not in str(host):
        raise OSError("caught by the safety net")

sys.addaudithook(keep_to_loopback)
sys.own_sitecustomize_ran = True
"""


class Lab:
    """A user who holds `notes`, under PhysioNet's terms, and `quiz`, which is open."""

    def __init__(self, user, api, folder):
        self.user, self.api, self.folder = user, api, folder
        self.rows = datasets.discharge_notes(20)
        self.note = self.rows[0]["text"]
        self.notes_file = self.hold("notes", "physionet-credentialed-1.5.0", self.rows)
        self.quiz_file = self.hold(
            "quiz", "MIT", [{"text": datasets.prose(("quiz", n), 40)} for n in range(5)]
        )

    def hold(self, name, terms, rows):
        file = self.folder / name / f"{name}.jsonl"
        file.parent.mkdir()
        file.write_bytes(datasets.jsonl_bytes(rows))
        table = {"name": name, "file": file.name, "text_columns": ["text"]}
        table |= {"id_column": "note_id"} if "note_id" in rows[0] else {}
        source = {"kind": "local", "folder": str(file.parent)}
        self.user.write(
            f"recipes/{name}.toml", {"name": name, "terms": terms, "sources": [source], "tables": [table]}
        )
        if "physionet" in terms:
            self.user.accept(name)
        self.user.run("fetch", name)
        return file

    def basis(self, *more, name="notes", status=0):
        (self.folder / "letter.pdf").write_text("No retention.")
        details = [
            "--document",
            self.folder / "letter.pdf",
            "--grantor",
            "Provider",
            "--expires",
            "2099-01-01",
        ]
        return self.user.run("basis", name, "--use", "online-service", *details, *more, status=status)

    def start(self, code, *options, env=None, **more):
        """Python under `datamgr run`, with the first note as NOTE."""
        code = f"NOTE = {self.note!r}\n{textwrap.dedent(code)}"
        return self.user.start("run", *options, "--", sys.executable, "-c", code, env=env, **more)

    def python(self, code, *options, status=0, env=None):
        return self.ended(self.start(code, *options, env=env), status)

    def ended(self, process, status=0):
        out, err = process.communicate()
        assert process.returncode == status, out + err
        return Ran(process.returncode, out, err)

    @contextmanager
    def client(self, **options):
        """In this process, for speed: a client that goes through a guard."""
        with self.user.workspace() as workspace:
            guard = Guard(workspace, RunOptions(**options), os.environ, lambda text: None)
            self.guard = guard
            with guard.standing("test") as self.settings:
                trust = ssl.create_default_context(cafile=self.settings["SSL_CERT_FILE"])
                through = {"proxy": self.settings["HTTPS_PROXY"], "verify": trust, "timeout": 60}
                with httpx.Client(base_url="https://service.test", trust_env=False, **through) as client:
                    yield client
            self.report = guard.finish(0)

    @property
    def last_run(self):
        return self.user.json("runs")["runs"][-1]

    def assert_no_note_arrived(self):
        received = self.api.received
        assert self.note.split()[10].encode() + b" " + self.note.split()[11].encode() not in received
        assert json.dumps(self.note).encode() not in received


@pytest.fixture
def api():
    with Api(names=["service.test", "llm.hospital.test"]) as running:
        yield running


@pytest.fixture
def lab(user, api, tmp_path, monkeypatch):
    for host in ("service.test", "other.test"):
        user.rewrite(f"https://{host}/", f"{api.url}/")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(SAFETY_NET)
    folders = [str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(folders))
    monkeypatch.setenv("SSL_CERT_FILE", str(api.ca_file))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HF_ENDPOINT", "https://service.test")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    for name in [name for name in os.environ if name.startswith(("SLURM_", "PBS_", "LSB_", "MASTER_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return Lab(user, api, tmp_path)


class Networked:
    """The lab on a machine of its own, with no rewrite and no proxy. `service` and `other` are outside."""

    def __init__(self, lab, world):
        self.lab, self.world = lab, world
        self.authorities = lab.folder / "authorities.pem"
        self.authorities.touch()
        self.service = self.serve(Api(host=SERVICE, names=["service.test"]))
        self.other = self.serve(Api(host=OTHER, names=["other.test"]))

    def serve(self, stand_in, machine=None):
        """Gives it an `address` by its name."""
        self.world.serve(stand_in, machine)
        if getattr(stand_in, "tls", False):
            self.authorities.write_bytes(self.authorities.read_bytes() + stand_in.ca_file.read_bytes())
        if hasattr(stand_in, "url"):
            name = next((name for name, address in NAMES.items() if address == stand_in.host), stand_in.host)
            stand_in.address = stand_in.url.replace(stand_in.host, name)
        return stand_in

    def start(self, script, *options, env=None, **more):
        """A shell script under `datamgr run`, with $NOTES, $SERVICE, $OTHER and $PYTHON."""
        settings = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        settings = {name: value for name, value in settings.items() if name not in BUNDLE_SETTINGS}
        del settings["PYTHONPATH"]  # here the namespace is the safety net
        settings |= {"SSL_CERT_FILE": str(self.authorities), "PYTHON": sys.executable, **(env or {})}
        settings |= {
            "NOTES": str(self.lab.notes_file),
            "SERVICE": self.service.address,
            "OTHER": self.other.address,
        }
        command = [*COMMAND, "run", *map(str, options), "--", "bash", "-c", textwrap.dedent(script)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*self.world.in_the_lab(), *command], env=settings, text=True, **pipes | more)

    def run(self, script, *options, status=0, env=None):
        return self.lab.ended(self.start(script, *options, env=env), status)

    def python(self, code, *options, status=0):
        Path("program.py").write_text(f"import os\nglobals().update(os.environ)\n{textwrap.dedent(code)}")
        return self.run("exec $PYTHON program.py", *options, status=status)


@pytest.fixture
def net(lab):
    lab.user.config["rewrite"] = {}
    lab.user.configure()
    lab.user.run("index")
    with World(lab.folder) as world:
        yield Networked(lab, world)
