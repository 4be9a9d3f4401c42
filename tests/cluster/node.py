"""One process of the tests' cluster: a worker if the settings name a scheduler, and else the scheduler.

Either may be given a `host` and a `protocol`. A worker's quirks:
    datamgr  whether it can import datamgr
    diary    a file, to which it adds every task that it is sent and every path that it opens
    mount    two folders: it finds the second where the first should be, as on a node with other mounts
    stall    a file, which it makes at its third .dcm, and then never goes on
A scheduler's:
    python   the version that it claims to run
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path

import cloudpickle
from distributed import Scheduler, Worker

settings = json.loads(sys.argv[1])
if settings.get("datamgr"):
    sys.path.insert(0, str(Path(__file__).parents[2]))
else:
    sys.modules["datamgr"] = None
opened = []


def note(data):
    if "diary" in settings:
        with open(settings["diary"], "ab") as diary:
            diary.write(data + b"\n")


def watch(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".dcm"):
        opened.append(arguments[0])
        note(b"opened " + os.fsencode(arguments[0]))
        if "stall" in settings and len(opened) == 3:
            Path(settings["stall"]).touch()
            threading.Event().wait()


def mounted(real):
    def call(path, *args, **kwargs):
        return real(
            str(path).replace(*settings["mount"]) if str(path).endswith(".dcm") else path, *args, **kwargs
        )

    return call


class NotingWorker(Worker):
    async def execute(self, key, *, stimulus_id):
        note(cloudpickle.dumps(self.state.tasks[key].run_spec))
        return await super().execute(key, stimulus_id=stimulus_id)


async def serve():
    # Dask always serves a status page, so that is kept to loopback too.
    private = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    private |= {name: settings[name] for name in ("host", "protocol") if name in settings}
    if "scheduler" in settings:
        sys.addaudithook(watch)
        if "mount" in settings:
            os.open, os.stat = mounted(os.open), mounted(os.stat)
        node = NotingWorker(settings["scheduler"], nthreads=1, **private)
    else:
        node = Scheduler(**private)
        if "python" in settings:
            node.handlers["versions"] = lambda: {"host": {"python": settings["python"]}}
    async with node:
        Path(settings["ready"]).write_text(node.address)
        await node.finished()


asyncio.run(serve())
