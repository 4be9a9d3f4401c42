"""What `datamgr run` costs, stops and lets by, on made-up notes. See docs/measurements/guard.md.

python benchmarks/guard.py SCRATCH_FOLDER [PART...] --mitmdump FILE --ml PYTHON --model FOLDER --real FOLDER

The scratch folder is kept, so that a second run need not index again. It exits 1 if a target is missed.
"""

import argparse
import asyncio
import json
import os
import random
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from itertools import islice
from pathlib import Path
from statistics import median

import tomli_w
import trustme
from scan_corpus import distinct_records, find_tables
from scan_notes import make_notes
from scan_speed import index, run

SERVICE = "https://service.test"
PROGRAMS = Path(__file__).with_name("guard_programs.py")
TEMPLATES = (
    "{}",
    "You are a careful clinician.\n\nDischarge summary:\n{}\n\nQuestion: Why was the patient admitted?",
    "<note>{}</note> Answer in JSON.",
)
REPLY = b'{"choices": [{"message": {"role": "assistant", "content": "B"}}]}'
REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(REPLY) + REPLY
)


class Service(asyncio.Protocol):
    """As light as it can be, so that the proxy is what is measured."""

    arrived = 0

    def connection_made(self, transport):
        self.transport, self.head, self.left = transport, b"", None

    def data_received(self, data):
        if self.left is None:
            self.head, whole, data = (self.head + data).partition(b"\r\n\r\n")
            if not whole:
                return
            self.left = int(re.search(rb"(?i)content-length: (\d+)", self.head)[1])
        self.left -= len(data)
        if not self.left:
            Service.arrived += 1
            if self.head.startswith(b"POST /slow"):
                asyncio.get_running_loop().call_later(0.2, self.transport.write, REPLY)
            elif not self.head.startswith(b"POST /never"):
                self.transport.write(REPLY)
            self.head, self.left = b"", None


def serve():
    authority, context, loop = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), asyncio.new_event_loop()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = loop.run_until_complete(loop.create_server(Service, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def use_home(name, folders=(), terms="confidential"):
    """A new one holds and indexes a dataset for each folder, given as its name and its files' texts."""
    home = Path(name).absolute()
    os.environ["DATAMGR_HOME"] = str(home)
    if not home.exists():
        (recipes := home / "catalog" / "recipes").mkdir(parents=True)
        for dataset, texts in folders:
            source = {"kind": "local", "folder": str(write_files(f"{name}-files/{dataset}", texts))}
            recipe = {"name": dataset, "terms": terms, "sources": [source]}
            (recipes / f"{dataset}.toml").write_text(tomli_w.dumps(recipe))
        run("fetch", *(file.stem for file in recipes.iterdir()), watch=False)
    run("index", watch=False)
    (home / "config.toml").write_text(tomli_w.dumps({"rewrite": {f"{SERVICE}/": f"{options.address}/"}}))


def write_files(folder, texts):
    os.makedirs(folder, exist_ok=True)
    for number, text in enumerate(texts):
        Path(folder, f"{number}.txt").write_text(text)
    return Path(folder).absolute()


def notes(count, seed, length=None):
    return (note[-1][:length] for note in islice(make_notes(1e9, seed=seed), count))


def saved(prompts):
    Path("prompts.json").write_text(json.dumps(list(prompts)))
    return "prompts.json"


def program(*arguments, guard=(), python=sys.executable, **settings):
    """The whole command's time, and its result. `guard` is the options of `run`, or None for no guard."""
    before = [] if guard is None else [sys.executable, "-m", "datamgr", "run", *guard, "--"]
    start, command = time.perf_counter(), [*before, python, PROGRAMS, *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True}
    done = subprocess.run(command, env=os.environ | settings, timeout=600, **pipes)
    if done.returncode not in (0, 3) or not done.stdout:
        raise SystemExit(done.stderr.decode()[-2000:])
    return time.perf_counter() - start, json.loads(done.stdout.splitlines()[-1])


def compare(label, plain, guarded):
    def with_cpu(command):
        before = sum(os.times()[2:4])
        return *command(), sum(os.times()[2:4]) - before

    pairs = [(with_cpu(plain), with_cpu(guarded)) for _ in range(options.runs)]
    for one, other in pairs:
        print(f"{label}: {one[0]:.2f} s ({one[2]:.1f} of CPU), guarded {other[0]:.2f} s ({other[2]:.1f})")
        assert one[1] == other[1]
    print(f"{(ratio := median(other[0] / one[0] for one, other in pairs)):.3f} times as long")
    return ratio <= 1.1


def refused(prompts):
    Service.arrived = 0
    count = program("evaluate", SERVICE, saved(prompts))[1]
    assert count + Service.arrived == len(prompts)
    return count


def accuracy():
    chance, shares, wrongly = random.Random(1), [], 0
    held = chance.sample([note[-1] for note in make_notes(min(options.index_mb, 200) * 1e6, seed=1)], 1000)
    for label, words in (("a whole note", slice(None)), ("100 words of one", slice(40, 140))):
        prompts = [chance.choice(TEMPLATES).format(" ".join(note.split(" ")[words])) for note in held]
        shares.append(refused(prompts) / len(prompts))
        print(f"Refused, of {len(prompts):,} prompts that hold {label}: {shares[-1]:.1%}")
    for name, tables in find_tables(options.real).items() if options.real else ():
        prompts = ["\n".join(record) for record in distinct_records(tables)]
        wrongly += (count := refused(prompts))
        print(f"Refused, of {len(prompts):,} real rows of {name}: {count}")
    return shares[0] >= 0.99 and not wrongly


def starting():
    seconds = median(run("run", "--", "true", watch=False).wall for _ in range(7))
    print(f"`run -- true`: {seconds:.2f} s")
    for label, guard in (("which starts a guard", None), ("under `run`", ())):
        print(f"The first load, {label}: {median(program('load', guard=guard)[1] for _ in range(5)):.2f} s")
    return True


def evaluation():
    file = saved(notes(1000, 2, 1000))
    return compare(
        "1,000 requests",
        lambda: program("evaluate", f"{options.address}/slow", file, guard=None),
        lambda: program("evaluate", f"{SERVICE}/slow", file),
    )


def training():
    def train(guard):
        arguments = "train", options.model, "notes/notes.csv.gz", "checkpoints"
        return program(*arguments, guard=guard, python=options.ml, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")

    return compare("A fine-tune", lambda: train(None), lambda: train(()))


def opening():
    use_home("images", [("images", notes(10_000, 3, 200))])
    others, added = write_files("others", notes(10_000, 4, 200)), []
    for label, folder in (("held", "images-files/images"), ("not held", others)):
        for which in ("again", "first"):
            plain, guarded = (
                median(program("opens", os.path.abspath(folder), which, guard=guard)[1] for _ in range(3))
                for guard in (None, ())
            )
            added.append(guarded - plain)
            print(f"An open, {label}, {which}: {plain:.1f} µs, and {added[-1]:.0f} more when guarded")
    return max(added) < 50


def throughput():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [options.mitmdump, "-q", "--listen-host", "127.0.0.1", "-p", str(port), "--set", "confdir=mitm"]
    file = saved(notes(1000, 2, 1000))
    with subprocess.Popen([*command, "--set", "ssl_verify_upstream_trusted_ca=ca.pem"]) as peer:
        try:
            time.sleep(4)
            settings = {"HTTPS_PROXY": f"http://127.0.0.1:{port}", "PROXY_PID": str(peer.pid)}
            settings["SSL_CERT_FILE"] = "mitm/mitmproxy-ca-cert.pem"
            pairs = [
                (
                    program("flood", options.address, file, guard=None, **settings),
                    program("flood", SERVICE, file),
                )
                for _ in range(options.runs)
            ]
        finally:
            peer.terminate()
    rates = []
    for label, side in zip(("mitmdump", "The guard"), zip(*pairs, strict=True), strict=True):
        each, cpu = zip(*(result for _, result in side), strict=True)
        rates.append(median(each))
        print(
            f"{label}: {rates[-1]:.0f} requests a second {list(map(round, each))}, {median(cpu):.2f} CPU ms"
        )
    return rates[1] >= 2 * rates[0]


def timeouts():
    before, after = program("timeouts", SERVICE)[1]
    print(f"Threads and descriptors: {before}, and after 600 timeouts {after}")
    return before == after


def uploads():
    def upload(label, megabytes, kind, guard=()):
        seconds, before, peak = program("upload", SERVICE, file, megabytes, kind, guard=guard)[1]
        print(f"{megabytes} MB, {label}: {seconds} s, from {before} MB resident to a peak of {peak}")
        return peak - before

    file = saved(notes(1000, 2, 1000))
    upload("multipart, checked", 200, "multipart/form-data; boundary=b0undary")
    grown = upload("--reads none", 1000, "text/plain", ("--reads", "none"))
    use_home("open", [("quiz", notes(1, 5))], terms="MIT")
    return max(grown, upload("nothing guarded held", 1000, "text/plain")) < 100


def many_datasets():
    # Backwards, since one note is too few to tell its template from its own text.
    use_home("many", ((f"d{number}", [text[::-1]]) for number, text in enumerate(notes(1000, 6))))
    first, usual, after, descriptors = program("one_by_one", SERVICE, saved(notes(60, 2, 1000)))[1]
    print(f"With 1,000 datasets, ms: first {first:.0f}, then {usual:.1f}, after a log entry {after:.1f}")
    print(f"{descriptors} descriptors. `run -- true`: {run('run', '--', 'true', watch=False).wall:.2f} s")
    return True


PARTS = (accuracy, starting, evaluation, training, opening, throughput, timeouts, uploads, many_datasets)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", help=" ".join(names := [part.__name__ for part in PARTS]))
    parser.add_argument("--index-mb", type=int, default=200)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--mitmdump", default="mitmdump")
    parser.add_argument("--ml", default=sys.executable, help="a Python with transformers and accelerate")
    parser.add_argument("--model", type=os.path.abspath, help="a folder with a small encoder")
    parser.add_argument(
        "--real", type=lambda text: Path(text).absolute(), help="real files of shipped datasets"
    )
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    os.chdir(options.scratch)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("DATAMGR_PASSPHRASE", "PYTHONDONTWRITEBYTECODE"):
            del os.environ[name]
    for name, file in {"DATAMGR_HOME": "home", "DATAMGR_KEY_FILE": "key", "SSL_CERT_FILE": "ca.pem"}.items():
        os.environ[name] = os.path.abspath(file)
    if not os.path.exists("home"):
        index(Path.cwd(), options.index_mb)
    options.address, missed = serve(), False
    for name in options.parts or names:
        use_home("home")
        missed |= not PARTS[names.index(name)]()
    raise SystemExit(missed)
