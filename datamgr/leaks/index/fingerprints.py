"""Fingerprints: keyed 64-bit hashes of stretches of folded text. Without the key they say nothing.

A *run* is RUN bytes of folded text, and passages are found by their runs. A *head* is the first few bytes of
a short cell or an id, and its *shape* has a bit for each length that such a cell or id may have.
"""

import hmac
from enum import IntEnum

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from datamgr.leaks.decode.folding import WIDE_END, Flags, Folded, Positions, first_of_each

Fingerprints = NDArray[np.uint64]
Scores = NDArray[np.uint16]

RUN = 32  # about six English words, or eight Chinese characters
WINDOW = 24  # one run is kept of every so many in a row
SHORTEST_CELL, LONGEST_CELL = 10, 127  # cells that are matched whole
HEAD = 8
SHORTEST_ID, ID_WORDS = 4, 8
INITIAL = 1 << ID_WORDS  # the shape of a head that is only an id's first byte
VALUE = 24  # a cell beside an id is known by so much of its start
SMALLEST_FILE = 64  # bytes; below this, unrelated files are the same by chance
# A shipped recipe names the text worth indexing. A table this long with none named holds measurements.
MOST_ROWS_WITHOUT_FIELDS = 1_000_000
KIND_MASK = 15

_BLOCK = 1 << 17  # keeps the working arrays in the processor's cache
_FEWEST_LETTERS = 8
_SCORE_STEPS = ((1, 0x79B9), (2, 0xC2B3), (9, 0xAE3D), (19, 0x27D5))  # the steps add up to RUN - 1
_ODD = np.array([0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
_KEEP = (np.tri(RUN + 1, RUN, -1, np.uint8) * np.uint8(255)).view("<u8")  # row n keeps n bytes


class Kind(IntEnum):
    """What a fingerprint is of. It is kept in the fingerprint's lowest bits."""

    PASSAGE = 0
    SHORT = 1
    ID = 2
    VALUE = 3
    PAIR = 4
    FILE = 5
    SHORT_HEAD = 6
    ID_HEAD = 7
    CELLS = 8
    CELLS_HEAD = 9


def _runs_at(text: Folded, starts: Positions) -> Fingerprints:
    """The run at each position, as four numbers."""
    runs = np.ndarray(len(text.stream) - RUN + 1, f"V{RUN}", text.stream, strides=(1,))
    return runs[starts].view("<u8").reshape(-1, 4)


def _eight_bytes_at(text: Folded) -> Fingerprints:
    return np.ndarray(len(text.stream) - 7, "<u8", text.stream, strides=(1,))


def bytes_at(text: Folded, starts: Positions, lengths: Positions) -> Fingerprints:
    """Up to eight."""
    kept: Fingerprints = _eight_bytes_at(text)[starts] & _KEEP[:, 0].take(lengths, mode="clip")
    return kept


def mix(numbers: Fingerprints, odd: np.uint64 = _ODD[0]) -> Fingerprints:
    mixed = (numbers ^ (numbers >> np.uint64(31))) * odd
    return mixed ^ (mixed >> np.uint64(29))


def sorted_order(hashes: Fingerprints) -> Positions:
    """As a stable `argsort`, but quicker: each number carries its place through a plain sort."""
    places = np.uint64((1 << len(hashes).bit_length()) - 1)
    keys = np.sort(hashes & ~places | np.arange(len(hashes), dtype=np.uint64))
    order: Positions = (keys & places).view(np.int64)
    return order.take(np.argsort(hashes.take(order), kind="stable"))  # little is left for this to do


def has_words(text: Folded, starts: Positions, lengths: Positions | None = None) -> Flags:
    """Bare numbers and dates turn up everywhere, so they count only beside an id."""
    runs = _runs_at(text, starts)
    if lengths is not None:
        runs &= _KEEP[np.minimum(lengths, RUN)]
    # Digits alone have neither of the top two bits.
    letters = np.bitwise_count((runs | runs >> np.uint64(1)) & np.uint64(0x4040404040404040))
    enough: Flags = letters[:, 0] + letters[:, 1] + letters[:, 2] + letters[:, 3] >= _FEWEST_LETTERS
    return enough


def is_chinese(text: Folded, starts: Positions) -> Flags:
    """Whether the run holds a wide character."""
    if not text.has_wide:
        return np.zeros(len(starts), bool)
    wide: Flags = (_runs_at(text, starts).view(np.uint8) == WIDE_END).any(axis=1)
    return wide


def winnow(text: Folded) -> Positions:
    """The runs to keep: in every window, the one that scores least. Equal text gives equal choices."""
    count = text.size - RUN + 1
    chosen = [np.empty(0, np.int64)]
    for start in range(0, count, _BLOCK):
        low, high = max(start - WINDOW, 0), min(start + _BLOCK + WINDOW, count)
        scores = _score(np.frombuffer(text.stream, np.uint8)[low : high + RUN - 1])
        edge = np.zeros(WINDOW - 1, np.uint16)
        least = _sliding(np.minimum, scores) if len(scores) >= WINDOW else scores.min(keepdims=True)
        best = _sliding(np.maximum, np.concatenate([edge, least, edge]))[: len(scores)]
        # numpy is twice as quick to find flags once a tenth are set, and a twelfth of these are.
        extra = np.ones(len(scores) // 16 + 1, bool)
        picks = np.flatnonzero(np.append(scores == best, extra))[: -len(extra)]
        picks = picks[first_of_each(scores[picks])] + low  # a repeated letter would tie at every position
        chosen.append(picks[(picks >= start) & (picks < start + _BLOCK)])
    return np.concatenate(chosen)


def _score(stream: NDArray[np.uint8]) -> Scores:
    """Of each run, from its start, middle and end. Narrow numbers let one instruction do more of them."""
    scores = stream.astype(np.uint16)
    for step, odd in _SCORE_STEPS:
        scores = scores[:-step] * np.uint16(odd) + scores[step:]
    return scores * np.uint16(0x9E37)


def _sliding(choose: np.ufunc, scores: Scores) -> Scores:
    width = 1
    while width < WINDOW:
        step = min(width, WINDOW - width)
        scores = choose(scores[:-step], scores[step:])
        width += step
    return scores


class FingerprintKey(bytes):
    """Makes fingerprints, and nothing else that the index's key does, such as its seal."""


def fingerprint_key(key: bytes) -> FingerprintKey:
    if isinstance(key, FingerprintKey):
        return key
    return FingerprintKey(hmac.digest(key, b"datamgr leak prints", "sha256")[:16])


class Fingerprinter:
    def __init__(self, key: bytes) -> None:
        # Each block is one hash to disguise, so AES serves as a keyed function and there is nothing to chain.
        cipher = Cipher(algorithms.AES(bytes(fingerprint_key(key))), modes.ECB())
        self._aes = cipher.encryptor()

    def keyed(self, kind: Kind, first: Fingerprints, second: Fingerprints | np.uint64) -> Fingerprints:
        blocks = np.empty((len(first), 2), "<u8")
        blocks[:, 0] = first
        np.bitwise_xor(second, np.uint64(kind << 56), out=blocks[:, 1])
        encrypted = np.empty(2 * len(first) + 2, "<u8")
        self._aes.update_into(blocks.reshape(-1).view(np.uint8).data, encrypted.view(np.uint8).data)
        fingerprints: Fingerprints = encrypted[:-2:2] & ~np.uint64(KIND_MASK)
        fingerprints |= np.uint64(kind)
        return fingerprints

    def runs(self, text: Folded, starts: Positions) -> Fingerprints:
        runs = _runs_at(text, starts)
        first, second = mix(runs[:, 0]) + runs[:, 1], mix(runs[:, 2], _ODD[1]) + runs[:, 3]
        return self.keyed(Kind.PASSAGE, first, second)

    def spans(self, kind: Kind, text: Folded, starts: Positions, lengths: Positions) -> Fingerprints:
        state = mix(bytes_at(text, starts, lengths))
        for offset in range(8, int(lengths.max(initial=0)), 8):
            left = np.flatnonzero(lengths > offset)
            state[left] = mix(state[left] + bytes_at(text, starts[left] + offset, lengths[left] - offset))
        return self.keyed(kind, state, lengths.astype(np.uint64))

    def heads(
        self, kind: Kind, text: Folded, starts: Positions, lengths: Positions | None = None
    ) -> Fingerprints:
        """Of the first few bytes, which tell cheaply whether anything indexed could start here."""
        heads = _eight_bytes_at(text)[starts] if lengths is None else bytes_at(text, starts, lengths)
        return self.keyed(kind, heads, np.uint64(0))

    def initials(self, first_bytes: Positions) -> Fingerprints:
        """Heads of one byte. Ids start with few, so these rule out most words before any is keyed."""
        return self.keyed(Kind.ID_HEAD, first_bytes.astype(np.uint64), np.uint64(1))

    def pairs(self, ids: Fingerprints, values: Fingerprints) -> Fingerprints:
        return self.keyed(Kind.PAIR, ids, values)

    def files(self, sha256s: list[str]) -> Fingerprints:
        digests = np.frombuffer(bytes.fromhex("".join(sha256s)), "<u8").reshape(-1, 4)
        return self.keyed(Kind.FILE, digests[:, 0], digests[:, 1])
