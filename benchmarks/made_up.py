"""Seeded data of real shapes and sizes. None of it is about anybody."""

import hashlib
import json
import random
import struct
import zlib
from itertools import accumulate
from pathlib import Path

NOTES, QUESTIONS = 331_793, 962
_COLUMNS = ["note_id", "subject_id", "hadm_id", "note_type", "note_seq", "charttime", "storetime", "text"]
_TEXTS, _WORDS_A_NOTE = 2000, 1500
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_FILES_A_FOLDER = 500


def random_files(folder: Path, count: int, size: int) -> None:
    """Into `folder`/files, with their hashes beside that."""
    pick, hashes = random.Random(size), {}
    for number in range(count):
        path, digest = f"{number // _FILES_A_FOLDER:03}/{number:06}.bin", hashlib.sha256()
        (folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / "files" / path, "wb") as file:
            for start in range(0, size, 2**24):
                chunk = pick.randbytes(min(2**24, size - start))
                file.write(chunk)
                digest.update(chunk)
        hashes[path] = digest.hexdigest()
    (folder / "hashes.json").write_text(json.dumps(hashes))


def hashes_of(folder: Path) -> dict[str, str]:
    return json.loads((folder / "hashes.json").read_text())


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def imaging_project(folder: Path, images: int) -> None:
    """Each image has a small table of three rows beside it, as JSON or as CSV."""
    pick = random.Random(images)
    for number in range(images):
        study = folder / f"p{number // 10_000:02}" / f"s{number // 50:05}"
        study.mkdir(parents=True, exist_ok=True)
        (study / f"{number:07}.dcm").write_bytes(b"\0" + pick.randbytes(1023))
        boxes = [{"x": pick.randrange(512), "y": pick.randrange(512)} for _ in range(3)]
        if number % 2:
            (study / f"{number:07}.json").write_text(json.dumps(boxes))
        else:
            (study / f"{number:07}.csv").write_text("x,y\n" + "".join(f"{b['x']},{b['y']}\n" for b in boxes))


def gene_matrix(folder: Path, genes: int, rows: int) -> None:
    pick = random.Random(genes)
    with open(folder / "genes.csv", "w") as file:
        print("subject_id", *(f"g{gene}" for gene in range(genes)), sep=",", file=file)
        for row in range(rows):
            print(row, ",".join(f"{pick.random() * 9:.3f}" for _ in range(genes)), sep=",", file=file)


def lab_results(folder: Path, rows: int) -> None:
    pick, units = random.Random(rows), ["mg/dL", "mmol/L", "%", "K/uL"]
    with open(folder / "labs.csv", "w") as file:
        file.write("subject_id,itemid,charttime,value,unit,flag\n")
        for n in range(rows):
            time = f"2150-{n % 12 + 1:02}-{n % 28 + 1:02} {n % 24:02}:{n % 59:02}:00"
            value = f"{pick.random() * 200:.2f},{units[n % 4]},{'' if n % 3 else 'abnormal'}"
            file.write(f"{10_000_000 + n // 40},{50_800 + n * 7 % 500},{time},{value}\n")


def notes_and_questions(folder: Path, notes: int, questions: int) -> None:
    """Texts are packed once and used again, each time after a number: pandas keeps equal texts only once."""
    pick = random.Random(1)
    words = ["".join(pick.choices("abcdefghilmnoprstu", k=pick.randint(2, 10))) for _ in range(2500)]
    words[5:5] = ["\n", "\n \n", '""', ","]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    texts = (" ".join(pick.choices(words, cum_weights=weights, k=_WORDS_A_NOTE)) for _ in range(_TEXTS))
    endings = [_deflated(f'{text}"\n') for text in texts]
    counts = {90_000_000 + number: 1 + number % 3 for number in range(questions)}
    rows = [(patient, seq) for patient, count in counts.items() for seq in range(count)]
    rows += [(80_000_000 + number, 1) for number in range(notes - len(rows))]
    pick.shuffle(rows)
    pieces = [_deflated(",".join(_COLUMNS) + "\n")]
    for number, (patient, seq) in enumerate(rows):
        when = f"218{3 - seq}-01-01 00:00:00"
        start = f'{patient}-DS-{seq},{patient},{patient + seq},DS,{seq},{when},{when},"Note {number} '
        pieces += [_stored(start), endings[number % _TEXTS]]
    (folder / "parent" / "note").mkdir(parents=True)
    _write_gzip(folder / "parent" / "note" / "discharge.csv.gz", pieces)

    (folder / "questions").mkdir()
    with open(folder / "questions" / "EHRNoteQA.jsonl", "w") as file:
        for patient, count in counts.items():
            row = {"patient_id": patient, "num_notes": count, "question": "Why?", "answer": "A"}
            print(json.dumps(row | {f"choice_{letter}": letter for letter in "ABCDE"}), file=file)


def measurements(folder: Path, rows: int) -> None:
    """Narrow rows of numbers, of which the first million come round again."""
    pick, subject, item = random.Random(2), 10_000_000, 220_000
    lines = [
        f"{subject + pick.randrange(10**6)},{pick.randrange(10**6, 10**7)},{item + pick.randrange(9999)},"
        f"{pick.randrange(10**5) / 100},{pick.randrange(2)}\n"
        for _ in range(min(rows, 10**6))
    ]
    with open(folder / "measurements.csv", "w") as file:
        file.write("subject_id,stay_id,itemid,value,warning\n")
        for start in range(0, rows, len(lines)):
            file.write("".join(lines[: rows - start]))


def _stored(text: str) -> tuple[bytes, bytes]:
    plain = text.encode()
    return plain, struct.pack("<BHH", 0, len(plain), len(plain) ^ 0xFFFF) + plain


def _deflated(text: str) -> tuple[bytes, bytes]:
    plain, packer = text.encode(), zlib.compressobj(6, wbits=-15)
    return plain, packer.compress(plain) + packer.flush(zlib.Z_FULL_FLUSH)


def _write_gzip(file: Path, pieces: list[tuple[bytes, bytes]]) -> None:
    """As one member, like the real file."""
    crc = size = 0
    with file.open("wb") as stream:
        stream.write(_GZIP_HEADER)
        for plain, packed in pieces:
            stream.write(packed)
            crc, size = zlib.crc32(plain, crc), size + len(plain)
        stream.write(zlib.compressobj(wbits=-15).flush() + struct.pack("<II", crc, size % 2**32))
