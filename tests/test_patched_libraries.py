"""Where datamgr reaches past a library's public interface.

Each test watches the effect with and without the change, so it fails when a new release of the library
makes the change do nothing, or makes it needless.
"""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cloudscraper
import httpx
import pytest

import datamgr
from datamgr.cached import cached_property
from datamgr.catalog.config import Config
from datamgr.jama.transports import TRANSPORTS
from datamgr.progress import Progress
from standins.server import StandIn

PRELUDE = "import sys\nfrom contextlib import nullcontext\nfrom datamgr.cli.startup import own_process\n"

IMPORTS = """
with {process}():
    import {library}
print(sys.modules.get("{module}") is not None)
"""

CRASH = """
from textual.app import App
from tui.app import DatamgrApp

class Crashing(App):
    _fatal_error = {owner}._fatal_error

    def on_mount(self):
        password = sys.argv[1]
        raise RuntimeError("it crashed")

Crashing().run(headless=True)
"""


def output_of(program, *arguments, **names):
    command = [sys.executable, "-c", PRELUDE + program.format(**names), *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout.strip()


@pytest.mark.filterwarnings("ignore:blob")
def test_a_download_is_read_in_larger_blocks_and_other_requests_are_not(server, user, monkeypatch):
    sizes, recv = [], socket.socket.recv
    monkeypatch.setattr(socket.socket, "recv", lambda self, size: sizes.append(size) or recv(self, size))
    server.files["/a.bin"] = bytes(2**20)
    user.run("add", "blob", f"{server.url}/a.bin", "--terms", "MIT")
    datamgr.fetch("blob")
    assert max(sizes) == 512 * 2**10
    sizes.clear()
    httpx.get(f"{server.url}/a.bin", trust_env=False)
    assert max(sizes) == 64 * 2**10


@pytest.mark.parametrize(
    ("library", "module"),
    [("httpx", "httpx._main"), ("sqlite_utils", "numpy"), ("datamgr.catalog.tables", "importlib.metadata")],
)
def test_only_the_command_keeps_a_library_from_a_slow_import(library, module):
    assert output_of(IMPORTS, process="nullcontext", library=library, module=module) == "True"
    assert output_of(IMPORTS, process="own_process", library=library, module=module) == "False"


def test_only_the_command_types_a_column_without_pandas():
    library = "datamgr.tables.arrow.values as v; v.to_array([], v.mixed_field('a'))"
    assert output_of(IMPORTS, process="nullcontext", library=library, module="pandas") == "True"
    assert output_of(IMPORTS, process="own_process", library=library, module="pandas") == "False"


def test_a_crash_of_the_terminal_ui_prints_no_local_variable():
    assert "hunter2" in output_of(CRASH, "hunter2", owner="App")
    report = output_of(CRASH, "hunter2", owner="DatamgrApp")
    assert "it crashed" in report and "hunter2" not in report


class Challenger(StandIn):
    """Has the marks by which cloudscraper knows a challenge, and nothing in it to solve."""

    PAGE = b'<img src="/cdn-cgi/images/trace/jsch/"><form id="challenge-form" action="/a?__cf_chl_f_tk=b">'

    def handle(self, request):
        request.handler.version_string = lambda: "cloudflare"
        self.reply(request, 503, self.PAGE)


def test_cloudscraper_never_tries_to_solve_a_challenge():
    with Challenger() as site:
        with cloudscraper.create_scraper() as unchanged:
            unchanged.trust_env = False
            with pytest.raises(cloudscraper.exceptions.CloudflareException):
                unchanged.get(site.url)
        with TRANSPORTS["cloudscraper"](Config(), Progress()) as get:
            assert get(site.url, {}).status_code == 503


def test_cached_properties_of_two_objects_do_not_wait_for_each_other():
    both_inside = threading.Barrier(2, timeout=20)

    class Thing:
        @cached_property
        def place(self):
            return both_inside.wait()

    with ThreadPoolExecutor(2) as threads:
        assert sorted(threads.map(lambda thing: thing.place, [Thing(), Thing()])) == [0, 1]
