"""What `datamgr run` costs, stops and lets by, on made-up notes. See docs/measurements/guard.md.

python benchmarks/guard.py SCRATCH_FOLDER --index-mb 3500 --real DATA_FOLDER

The folder needs about the size of --index-mb. It is kept, so that a second run need not index again.
"""

import argparse
import json
import os
import random
import ssl
import statistics
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import tomli_w
import trustme
from scan_corpus import distinct_records, find_tables
from scan_notes import make_notes
from scan_speed import index

SERVICE = "https://service.test"
CLIENT = Path(__file__).with_name("guard_client.py")
TARGET = 1.1
TEMPLATES = (
    "{}",
    "You are a careful clinician.\n\nDischarge summary:\n{}\n\nQuestion: Why was the patient admitted?",
    "<note>{}</note> Answer in JSON.",
)


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    seconds, arrived = 0, []

    def do_POST(self):
        self.arrived.append(len(self.rfile.read(int(self.headers["Content-Length"]))))
        time.sleep(self.seconds)
        body = b'{"choices": [{"message": {"role": "assistant", "content": "B"}}]}'
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % len(body) + body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def serve(scratch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(scratch / "ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = Server(("127.0.0.1", 0), Service)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"https://127.0.0.1:{server.server_port}"
    (scratch / "home" / "config.toml").write_text(tomli_w.dumps({"rewrite": {f"{SERVICE}/": f"{address}/"}}))
    os.environ["SSL_CERT_FILE"] = str(scratch / "ca.pem")
    return address


def send(scratch, prompts, address):
    """The time of the whole command, and how many prompts arrived."""
    (scratch / "prompts.json").write_text(json.dumps(prompts))
    guard = [sys.executable, "-m", "datamgr", "run", "--"] if address == SERVICE else []
    for file in (scratch / "home" / "index").rglob("prints") if guard else ():
        with file.open("rb", buffering=0) as stream:  # into the page cache
            while stream.read(1 << 20):
                pass
    Service.arrived.clear()
    start = time.perf_counter()
    done = subprocess.run(
        [*guard, sys.executable, CLIENT, address, scratch / "prompts.json"], capture_output=True
    )
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 3) or int(done.stdout) + len(Service.arrived) != len(prompts):
        raise SystemExit(done.stderr.decode()[-2000:])
    return seconds, len(Service.arrived)


def speed(scratch, address, runs):
    Service.seconds, met = 0.2, True
    others = [note[-1] for note in islice(make_notes(1e9, seed=2), 1000)]
    for label, prompts in (("1 kB", [text[:1000] for text in others]), ("10 kB", others)):
        pairs = [[send(scratch, prompts, to) for to in (address, SERVICE)] for _ in range(runs)]
        assert all(arrived == len(prompts) for pair in pairs for _, arrived in pair)
        plain, guarded = (
            statistics.median(seconds for seconds, _ in side) for side in zip(*pairs, strict=True)
        )
        ratio = guarded / plain
        each = ", ".join(f"{b[0] / a[0]:.3f}" for a, b in pairs)
        print(f"Prompts of {label}: {plain:.2f} s, guarded {guarded:.2f} s, {ratio:.3f} times ({each})")
        met &= ratio <= TARGET
    return met


def accuracy(scratch, megabytes, real):
    Service.seconds, chance = 0, random.Random(1)
    notes = chance.sample([note[-1] for note in make_notes(min(megabytes, 200) * 1e6, seed=1)], 1000)
    shares = []
    for label, words in (("a whole note", slice(None)), ("100 words of one", slice(40, 140))):
        prompts = [chance.choice(TEMPLATES).format(" ".join(note.split(" ")[words])) for note in notes]
        shares.append(1 - send(scratch, prompts, SERVICE)[1] / len(prompts))
        print(f"Refused, of {len(prompts):,} prompts that hold {label}: {shares[-1]:.1%}")
    wrongly = 0
    for name, tables in find_tables(real).items() if real else ():
        prompts = ["\n".join(record) for record in distinct_records(tables)]
        refused = len(prompts) - send(scratch, prompts, SERVICE)[1]
        print(f"Refused, of {len(prompts):,} real rows of {name}: {refused}")
        wrongly += refused
    return shares[0] >= 0.99 and not wrongly


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--index-mb", type=int, default=3500)
    parser.add_argument("--real", type=Path, help="a folder with real files of the shipped datasets")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["speed", "accuracy"])
    options = parser.parse_args()
    scratch = options.scratch.absolute()
    scratch.mkdir(parents=True, exist_ok=True)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("DATAMGR_PASSPHRASE", "PYTHONDONTWRITEBYTECODE"):
            del os.environ[name]
    os.environ |= {"DATAMGR_HOME": str(scratch / "home"), "DATAMGR_KEY_FILE": str(scratch / "key")}
    os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    if not (scratch / "home").exists():
        index(scratch, options.index_mb)
    address, met = serve(scratch), True
    send(scratch, ["So that both sides have their bytecode."], SERVICE)
    if options.only != "speed":
        met &= accuracy(scratch, options.index_mb, options.real)
    if options.only != "accuracy":
        met &= speed(scratch, address, options.runs)
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
