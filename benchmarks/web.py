"""nginx on loopback, and a relay that slows each connection to it."""

import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off; sendfile on; keepalive_requests 100000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen {host}:{port}; root "{root}"; }}
}}
"""


@contextmanager
def nginx(root: Path, scratch: Path) -> Iterator[int]:
    """Gives its port."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program or not shutil.which("wget") or not shutil.which("aria2c"):
        sys.exit("This row needs nginx, wget and aria2c: apt-get install nginx-light wget aria2")
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    (scratch / "nginx.conf").write_text(_CONFIG.format(host=LOOPBACK, port=port, root=root))
    with subprocess.Popen([program, "-p", scratch, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            while not (scratch / "nginx.pid").exists():  # written once it listens
                if server.poll() is not None:
                    sys.exit("nginx did not start.")
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


@contextmanager
def slowed(port: int, rate: float, round_trip: float) -> Iterator[int]:
    """nginx's own `limit_rate` lets the first second of each request through, which would flatter ranges."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            time.sleep(round_trip)  # TCP's handshake
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with socket.create_connection((LOOPBACK, port)) as server:
                requests = (self.request, server, rate, round_trip)
                threading.Thread(target=_copy, args=requests, daemon=True).start()
                _copy(server, self.request, rate, 0)

    socketserver.TCPServer.request_queue_size = 64
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


def _copy(source: socket.socket, sink: socket.socket, rate: float, delay: float) -> None:
    due = time.monotonic()
    with suppress(OSError):
        while data := source.recv(2**17):
            # Oversleeping is made up for, and idleness is not.
            due = max(due, time.monotonic() - 0.01) + len(data) / rate
            time.sleep(delay + max(0, due - time.monotonic()))
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
