"""Seeded data of real shapes and sizes. None of it is about anybody."""

import csv
import hashlib
import io
import json
import random
import struct
import zlib
from pathlib import Path

NOTES, QUESTIONS = 331_793, 962
_COLUMNS = ["note_id", "subject_id", "hadm_id", "note_type", "note_seq", "charttime", "storetime", "text"]
_BLOCKS, _WORDS_A_NOTE = 200, 1500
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


def notes_and_questions(folder: Path, notes: int, questions: int) -> None:
    """One block of notes about other patients, repeated, with the notes that are asked for among them.

    The block is far longer than gzip's window, so repeating it makes nothing easier to unpack.
    """
    pick = random.Random(1)
    words = ["".join(pick.choices("abcdefghilmnoprstu", k=pick.randint(2, 10))) for _ in range(2500)]
    words += ["\n", "\n \n", '"', ","] * 70

    def note(patient: int, seq: int) -> list[object]:
        when, text = f"218{3 - seq}-01-01 00:00:00", " ".join(pick.choices(words, k=_WORDS_A_NOTE))
        return [f"{patient}-DS-{seq}", patient, patient + seq, "DS", seq, when, when, text]

    counts = {90_000_000 + number: 1 + number % 3 for number in range(questions)}
    wanted = [note(patient, seq) for patient, count in counts.items() for seq in range(count)]
    each, rest = divmod(notes - len(wanted), _BLOCKS)
    others = [note(80_000_000 + number, 1) for number in range(max(each, rest))]
    pieces, block = [_deflated([list(_COLUMNS), *others[:rest]])], _deflated(others[:each])
    for number in range(_BLOCKS):
        pieces += [block, _deflated(wanted[number::_BLOCKS])]
    (folder / "parent" / "note").mkdir(parents=True)
    _write_gzip(folder / "parent" / "note" / "discharge.csv.gz", pieces)

    (folder / "questions").mkdir()
    with open(folder / "questions" / "EHRNoteQA.jsonl", "w") as file:
        for patient, count in counts.items():
            row = {"patient_id": patient, "num_notes": count, "question": "Why?", "answer": "A"}
            print(json.dumps(row | {f"choice_{letter}": letter for letter in "ABCDE"}), file=file)


def _deflated(rows: list[list[object]]) -> tuple[bytes, bytes]:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    plain, packer = text.getvalue().encode(), zlib.compressobj(6, wbits=-15)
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
