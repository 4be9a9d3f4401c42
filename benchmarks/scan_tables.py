"""How often ten rows of a table are found with no recipe. See docs/measurements/scan-accuracy.md.

python benchmarks/scan_tables.py   # needs pandas
"""

import argparse
import io
import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import pandas

from datamgr.catalog.tables import Layout
from datamgr.leaks.index.build import build_index
from datamgr.leaks.index.content import HeldFile, HeldTable, read_content
from datamgr.leaks.inputs import Bytes
from datamgr.leaks.match.probe import Search, Target
from datamgr.leaks.scanner import scan_inputs

KEY = bytes(32)


def patients(chance, count):
    """As MIMIC-IV lays them out."""
    for id_ in sorted(chance.sample(range(10_000_000, 20_000_000), count)):
        year, group = chance.randint(2110, 2208), chance.randrange(2008, 2021, 3)
        yield {
            "subject_id": id_,
            "gender": chance.choice("FM"),
            "anchor_age": chance.randint(18, 91),
            "anchor_year": year,
            "anchor_year_group": f"{group} - {group + 2}",
            "dod": f"{year + 1}-0{chance.randint(1, 9)}-15" if chance.random() < 0.1 else None,
        }


def events(chance, count):
    """Fifty for each patient, so that ten in a row are mostly one patient's."""
    for id_ in sorted(chance.sample(range(10_000_000, 20_000_000), count // 50)):
        stay = chance.randrange(20_000_000, 30_000_000)
        when = datetime.fromisoformat(f"{chance.randint(2110, 2208)}-01-01")
        for _ in range(50):
            when += timedelta(minutes=chance.randint(1, 600))
            yield {
                "subject_id": id_,
                "hadm_id": stay if id_ % 2 else None,
                "itemid": 50800 + int(chance.expovariate(0.05)),
                "charttime": str(when),
                "valuenum": round(chance.lognormvariate(2, 1), 1),
            }


def numbered(chance, count):
    """Ids from 1, and little else."""
    for id_ in range(1, count + 1):
        yield {"patient_id": id_, "sex": chance.choice("FM"), "age": chance.randint(18, 91)}


def measurements(chance, count):
    """No id at all, and too wide to be printed whole."""
    for _ in range(count):
        yield {
            "age_in_years": chance.randint(29, 77),
            "is_female": chance.randint(0, 1),
            "systolic_pressure": round(chance.gauss(130, 18)),
            "cholesterol": round(chance.gauss(245, 50)),
            "ward": chance.choice(["Coronary care", "General medicine", "Surgery"]),
            "body_mass_index": chance.gauss(27, 4),
            "st_depression": round(chance.expovariate(1), 2) if chance.random() < 0.9 else None,
            "died": chance.random() < 0.1,
        }


def flags(chance, count):
    """Every row is also many other people's."""
    for _ in range(count):
        yield {"age": chance.randint(18, 91)} | {name: chance.randint(0, 1) for name in "abcde"}


LAYOUTS = [patients, events, numbered, measurements, flags]


def as_feather(frame):
    frame.reset_index(drop=True).to_feather(out := io.BytesIO())
    return out.getvalue()


def printed(frame):
    with pandas.option_context("display.width", 80, "display.max_columns", 6):
        return str(frame).encode()


CARRIERS = {
    "rows.csv": lambda frame: frame.to_csv().encode(),
    "records.json": lambda frame: frame.to_json(orient="records", indent=1).encode(),
    "columns.json": lambda frame: frame.to_json().encode(),
    "rows.jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "rows.parquet": lambda frame: frame.to_parquet(),
    "rows.feather": as_feather,
    "printed.txt": printed,
    "printed.html": lambda frame: frame.to_html().encode(),
}


def logs(chance, lines):
    def number(digits):
        return chance.randrange(10 ** (digits - 1), 10**digits)

    kinds = [
        lambda n: f"step {n} epoch {n // 500} loss {chance.expovariate(1):.6f} tokens {n * 4096}",
        lambda n: f"{n},{chance.randint(0, 1)},{chance.randint(0, 100)},{chance.random():.3f}",
        lambda n: " ".join(str(number(chance.randint(1, 8))) for _ in range(12)),
        lambda n: f"2024-01-01 {timedelta(seconds=n)} rss={10**7 + number(7)} pid={number(4)}",
    ]
    return [Bytes("run.log", "\n".join(map(kind, range(1, lines))).encode()) for kind in kinds]


def hold(frame, folder, **limits):
    frame.convert_dtypes().to_csv(file := folder / "table.csv", index=False)
    held = HeldFile(file, file.stat().st_size, "0" * 64)
    table = HeldTable(held, Layout(), rows=len(frame), **limits)
    content = read_content("table", held.bytes, [held], [table], lambda _: None)
    return Search(KEY, [Target("table", build_index(folder / "index", KEY, "", content))], [])


def count_found(search, inputs):
    return sum(bool(scanned.found) for scanned in scan_inputs(search, inputs, jobs=1))


def measure(layout, folder, rows, trials, lines, **limits):
    """The share of leaks found in each format, and the false alarms in logs and in other patients' rows."""
    chance = random.Random(1)
    frame, others = (pandas.DataFrame(layout(chance, rows)) for _ in range(2))
    search = hold(frame, folder, **limits)
    starts = [chance.randrange(rows - 9) for _ in range(trials)]
    leaks = [frame[at : at + 10] if at % 2 else frame.sample(10, random_state=at) for at in starts]
    shares = {
        name: count_found(search, [Bytes(name, carry(leak)) for leak in leaks]) / trials
        for name, carry in CARRIERS.items()
    }
    alike = [Bytes("other.csv", others[at : at + 200].to_csv().encode()) for at in range(0, rows, 200)]
    return shares, count_found(search, logs(chance, lines)), count_found(search, alike)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[2000, 100_000])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--log-lines", type=int, default=50_000)
    options = parser.parse_args()
    cases = [(layout, {}) for layout in LAYOUTS] + [(events, {"too_long": True, "only_ids": True})]
    print(f"{'':31}{' '.join(CARRIERS)}; false alarms in 4 logs, and in files of 200 other patients' rows")
    for layout, limits in cases:
        for rows in options.rows:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                shares, *alarms = measure(
                    layout, Path(folder), rows, options.trials, options.log_lines, **limits
                )
            name = layout.__name__ + (", ids only" if limits else "")
            found = " ".join(f"{share:>{len(file)}.0%}" for file, share in shares.items())
            print(f"{name:22}{rows:>8,} {found}  {alarms[0]}  {alarms[1]} of {rows // 200}", flush=True)


if __name__ == "__main__":
    main()
