"""Machines in miniature: network namespaces joined by veth pairs, with a certificate for Dask's TLS.

Nothing is added to the network of the machine itself, and the namespaces have no way out.
"""

import os
import shutil
import subprocess
from contextlib import ExitStack

import trustme


class Unavailable(Exception):
    pass


def ip(*arguments):
    done = subprocess.run(["ip", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"`ip {' '.join(arguments)}` failed: {done.stderr.strip()}")


class Network(ExitStack):
    """Node 0 is the head, and each other node has a link to it."""

    HEAD = "192.0.2.1"

    def __init__(self, folder, workers):
        super().__init__()
        if not shutil.which("ip"):
            raise Unavailable("network namespaces need Linux's `ip`")
        self.names = [f"datamgr-{os.getpid()}-{node}" for node in range(workers + 1)]
        self.hosts = [self.HEAD, *(f"192.0.2.{4 * node - 2}" for node in range(1, workers + 1))]
        self.tls = self._certify(folder)
        try:
            self._wire()
        except BaseException:
            self.close()
            raise

    def on(self, node):
        """What goes before a command to run it there."""
        return [shutil.which("ip"), "netns", "exec", self.names[node]]

    def _wire(self):
        head = self.names[0]
        for node, name in enumerate(self.names):
            ip("netns", "add", name)
            self.callback(ip, "netns", "delete", name)
            ip("-n", name, "link", "set", "lo", "up")
            if node:
                link, gateway = f"node{node}", f"192.0.2.{4 * node - 3}"
                ip("-n", head, "link", "add", link, "type", "veth", "peer", "name", link, "netns", name)
                for end, address in ((head, gateway), (name, self.hosts[node])):
                    ip("-n", end, "address", "add", f"{address}/30", "dev", link)
                    ip("-n", end, "link", "set", link, "up")
                ip("-n", name, "route", "add", "default", "via", gateway)

    def _certify(self, folder):
        """Dask's settings, as variables of the environment."""
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert(*self.hosts).private_key_and_cert_chain_pem.write_to_path(folder / "node.pem")
        prefix = "DASK_DISTRIBUTED__COMM__TLS__"
        roles = {
            f"{prefix}{role}__CERT": str(folder / "node.pem") for role in ("SCHEDULER", "WORKER", "CLIENT")
        }
        return roles | {f"{prefix}CA_FILE": str(folder / "ca.pem")}
