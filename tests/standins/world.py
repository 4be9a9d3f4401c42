"""Two network namespaces with no way out: the lab's machine, and a world in which stand-ins have real names.

Nothing is added to the network of the machine itself. Making them takes root.
"""

import ctypes
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

LAB, SERVICE, OTHER, NODE = "192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"
NAMES = {"service.test": SERVICE, "other.test": OTHER, "gpu2.hospital.test": NODE}


class World(ExitStack):
    def __init__(self, folder):
        super().__init__()
        tools = all(map(shutil.which, ("ip", "unshare", "nsenter")))
        if not tools or subprocess.run(["unshare", "-nm", "true"], capture_output=True).returncode:
            pytest.skip("network namespaces need root, and Linux's ip, unshare and nsenter")
        hosts, resolver = folder / "hosts", folder / "resolv.conf"
        lines = [f"{address} {name}" for name, address in NAMES.items()]
        hosts.write_text("\n".join([f"127.0.0.1 localhost {os.uname().nodename}", *lines, ""]))
        resolver.write_text("nameserver 127.0.0.1\n")
        self.lab = self._machine(f"mount --bind {hosts} /etc/hosts; mount --bind {resolver} /etc/resolv.conf")
        self.outside = self._machine("true")
        self._run(self.lab, f"ip link add wire type veth peer name wire netns {self.outside}")
        for machine, addresses in ((self.lab, [LAB]), (self.outside, NAMES.values())):
            added = "".join(f"ip address add {address}/24 dev wire; " for address in addresses)
            self._run(machine, f"{added}ip link set wire up; ip link set lo up")

    def in_the_lab(self):
        """What goes before a command to run it there, as an account with no privilege."""
        enter = ["nsenter", "-t", str(self.lab), "-n", "-m", f"--wd={os.getcwd()}"]
        return [*enter, "unshare", "--map-user=1000", "--map-group=1000"]

    @contextmanager
    def at(self, machine):
        """Sockets and processes that this thread makes meanwhile belong to that machine."""
        setns = ctypes.CDLL(None).setns
        with open("/proc/thread-self/ns/net") as home, open(f"/proc/{machine}/ns/net") as there:
            assert setns(there.fileno(), 0) == 0
            try:
                yield
            finally:
                assert setns(home.fileno(), 0) == 0

    def serve(self, stand_in, machine=None):
        with self.at(machine or self.outside):
            return self.enter_context(stand_in)

    def _machine(self, setup):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = ["unshare", "-nm", "sh", "-ec", f"{setup}; echo; read line"]
        process = self.enter_context(subprocess.Popen(command, **pipes))
        assert process.stdout.readline()
        return process.pid

    def _run(self, machine, script):
        subprocess.run(["nsenter", "-t", str(machine), "-n", "sh", "-ec", script], check=True)
