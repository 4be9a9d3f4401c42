"""`datamgr.table` beside pandas and Hugging Face's datasets."""

from pathlib import Path

from bench import Bench, Command, remove
from made_up import gene_matrix, lab_results, measurements, notes_and_questions
from race import SLOW_RUNS, Entrant, Target, Timing, faster, race, under, within

NOTES_IN_500_MB, MEASUREMENTS_IN_500_MB = 125_000, 15_200_000
_SUM = "print(len(frame), frame['subject_id'].sum())"
_OURS = f"import datamgr; frame = datamgr.table('made-up').to_pandas(); {_SUM}"
_PANDAS = f"import sys, pandas; frame = pandas.read_csv(sys.argv[1]); {_SUM}"
_DATASETS = (
    "import sys, datasets; "
    f"frame = datasets.load_dataset('csv', data_files=sys.argv[1], split='train').to_pandas(); {_SUM}"
)
_STREAM = (
    "import datamgr; table = datamgr.table('made-up', columns=['subject_id', 'value']); "
    "print(sum((batch['value'].to_numpy() >= 0).sum() for batch in table.batches()))"
)


def notes(bench: Bench) -> list[Target]:
    data = bench.data("table-notes", lambda to: notes_and_questions(to, bench.scaled(NOTES_IN_500_MB), 1))
    return _to_pandas(bench, data / "parent" / "note" / "discharge.csv.gz")


def numbers(bench: Bench) -> list[Target]:
    data = bench.data("table-numbers", lambda to: measurements(to, bench.scaled(MEASUREMENTS_IN_500_MB)))
    return _to_pandas(bench, data / "measurements.csv")


def wide(bench: Bench) -> list[Target]:
    file = bench.data("table-wide", lambda to: gene_matrix(to, 5000, bench.scaled(300))) / "genes.csv"
    first, again, pandas = _beside_pandas(bench, file)
    return [within(first, pandas, 2), within(again, pandas, 1.2)]


def mixed(bench: Bench) -> list[Target]:
    file = bench.data("table-mixed", lambda to: lab_results(to, bench.scaled(5_000_000))) / "labs.csv"
    first, again, pandas = _beside_pandas(bench, file)
    return [within(first, pandas, 1.3), within(again, pandas, 0.6)]


def gzipped(bench: Bench) -> list[Target]:
    def make(folder: Path) -> None:
        lab_results(folder, bench.scaled(5_000_000))
        bench.run(["gzip", folder / "labs.csv"])

    first, again, pandas = _beside_pandas(bench, bench.data("table-gzipped", make) / "labs.csv.gz")
    return [within(first, pandas, 0.7), within(again, pandas, 0.3)]


def stream(bench: Bench) -> list[Target]:
    rows = bench.scaled(10 * MEASUREMENTS_IN_500_MB)
    file = bench.data("table-stream", lambda to: measurements(to, rows)) / "measurements.csv"
    home = _recorded(bench, file)
    entrant = Entrant(
        "datamgr.table",
        _ours(bench, _STREAM),
        lambda out: int(out) == rows,
        home,
        prepare=lambda: remove(home / "tables"),
    )
    [ours] = race(bench, f"Two columns of {_size(file)}, first call", [entrant], 1)
    remove(home)
    return [under(ours, 500)]


def _to_pandas(bench: Bench, file: Path) -> list[Target]:
    command, cache = [bench.theirs / "python", "-c", _DATASETS, file], bench.scratch / "hf"
    warm = Entrant("datasets, warm", command, bench.run(command).__eq__, reads=cache)
    first, again, pandas, datasets = _beside_pandas(bench, file, warm)
    remove(cache)
    share = first.peak / pandas.peak
    memory = Target(f"{share:.2f} times the memory of pandas (at most 1.5)", share <= 1.5)
    return [faster(first, pandas), memory, faster(again, datasets)]


def _beside_pandas(bench: Bench, file: Path, *others: Entrant) -> list[Timing]:
    home, python = _recorded(bench, file), bench.theirs / "python"
    agrees = bench.run([python, "-c", _PANDAS, file]).__eq__
    ours = _ours(bench, _OURS)
    entrants = [
        Entrant(
            "datamgr.table, first call",
            ours,
            agrees,
            home,
            prepare=lambda: remove(home / "tables"),
            reads=file.parent,
        ),
        Entrant("datamgr.table again", ours, agrees, home, reads=home / "tables"),
        Entrant("pandas.read_csv", [python, "-c", _PANDAS, file], agrees, reads=file.parent),
        *others,
    ]
    timings = race(bench, f"A DataFrame from {_size(file)}", entrants, SLOW_RUNS)
    remove(home)
    return timings


def _recorded(bench: Bench, file: Path) -> Path:
    home = bench.home_for("made-up", file.parent)
    bench.run(bench.datamgr("fetch", "made-up"), home=home)
    return home


def _ours(bench: Bench, program: str) -> Command:
    return [bench.ours / "python", "-Ic", program]


def _size(file: Path) -> str:
    return f"{file.name}, {file.stat().st_size / 1e6:,.0f} MB"
