"""Downloading files whose hashes are known."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from math import inf
from pathlib import Path

from bench import Bench, remove
from made_up import hashes_of, random_files, sha256_of
from race import SLOW_RUNS, Entrant, Target, faster, race, within
from web import LOOPBACK, nginx, slowed

RATE = 16 * 2**20
ROUND_TRIP = 0.05
CONNECTIONS = 6  # datamgr's default


def large_file(bench: Bench) -> list[Target]:
    size = bench.scaled(2**30)
    with _site(bench, "one-large", 1, size) as site:
        entrants = [site.datamgr(), site.pooch(), site.wget(then_hash=True)]
        ours, pooch, wget = race(bench, f"Fetch and hash {size / 2**20:,.0f} MiB", entrants, SLOW_RUNS)
    return [faster(ours, pooch, 2.5), faster(ours, wget, 1.3)]


def small_files(bench: Bench) -> list[Target]:
    count = bench.scaled(2000)
    with _site(bench, "some-small", count, 8192, round_trip=ROUND_TRIP) as site:
        title = f"Fetch {count:,} x 8 KiB, {ROUND_TRIP * 1000:g} ms away"
        ours, aria2c = race(bench, title, [site.datamgr(), site.aria2c()], SLOW_RUNS)
    return [within(ours, aria2c, 1.25)]


def throttled(bench: Bench) -> list[Target]:
    size = bench.scaled(2**28)
    with _site(bench, "one-throttled", 1, size, RATE) as site:
        title = f"Fetch {size / 2**20:,.0f} MiB at {RATE >> 20} MiB/s a connection"
        ours, wget = race(bench, title, [site.datamgr(), site.wget(then_hash=False)], SLOW_RUNS)
    return [faster(ours, wget, 4)]


class _Site:
    """Every entrant downloads into the same folder, which is emptied first."""

    def __init__(self, bench: Bench, data: Path, port: int) -> None:
        self.bench, self.data, self.hashes = bench, data, hashes_of(data)
        self.url = f"http://{LOOPBACK}:{port}/"
        self.folder = bench.scratch / "downloads"

    def datamgr(self) -> Entrant:
        def write_catalog() -> None:
            self._empty()
            recipe = 'name = "files"\ntitle = "Files"\nterms = "MIT"\n[[sources]]\nkind = "url"\nfiles = [\n'
            recipe += "".join(f'{{ url = "{self.url}{path}", path = "{path}" }},\n' for path in self.hashes)
            pins = 'name = "files"\nfiles = [\n'
            pins += "".join(f'{{ path = "{path}", sha256 = "{h}" }},\n' for path, h in self.hashes.items())
            for kind, text in (("recipes", recipe), ("manifests", pins)):
                (self.folder / "catalog" / kind).mkdir(parents=True)
                (self.folder / "catalog" / kind / "files.toml").write_text(text + "]\n")

        def did_the_job(_: str) -> bool:
            recorded = self.bench.hashes(self.folder, "files")
            return recorded == self.hashes and self._arrived(self.folder / "data" / "files" / "1")

        command = self.bench.datamgr("fetch", "files")
        return Entrant(
            "datamgr fetch", command, did_the_job, self.folder, prepare=write_catalog, reads=self.data
        )

    def pooch(self) -> Entrant:
        command = self.bench.peer("fetch_with_pooch.py", self.url, self.data / "hashes.json", self.folder)
        return Entrant(
            "pooch", command, lambda _: self._arrived(self.folder), prepare=self._empty, reads=self.data
        )

    def aria2c(self) -> Entrant:
        listing = self.bench.scratch / "aria2c.txt"
        entries = (
            f"{self.url}{path}\n out={path}\n checksum=sha-256={h}\n" for path, h in self.hashes.items()
        )
        listing.write_text("".join(entries))
        command = ["aria2c", "--no-conf", "--quiet", f"-j{CONNECTIONS}", "-i", listing, "-d", self.folder]
        return Entrant(
            "aria2c", command, lambda _: self._arrived(self.folder), prepare=self._empty, reads=self.data
        )

    def wget(self, *, then_hash: bool) -> Entrant:
        ((path, sha256),) = self.hashes.items()
        line = f"wget --quiet -x -nH {self.url}{path}" + (f" && sha256sum {path}" if then_hash else "")
        return Entrant(
            "wget, then sha256sum" if then_hash else "wget",
            ["sh", "-c", line],
            lambda out: self._arrived(self.folder) and (sha256 in out or not then_hash),
            cwd=self.folder,
            prepare=self._empty,
            reads=self.data,
        )

    def _empty(self) -> None:
        self.bench.fresh(self.folder.name)

    def _arrived(self, folder: Path) -> bool:
        return all(sha256_of(folder / path) == sha256 for path, sha256 in self.hashes.items())


@contextmanager
def _site(
    bench: Bench, name: str, count: int, size: int, rate: float = inf, round_trip: float = 0
) -> Iterator[_Site]:
    data = bench.data(name, lambda folder: random_files(folder, count, size))
    with (
        nginx(data / "files", bench.fresh("nginx")) as direct,
        slowed(direct, rate, round_trip) if rate < inf or round_trip else nullcontext(direct) as port,
    ):
        site = _Site(bench, data, port)
        yield site
    remove(site.folder)
