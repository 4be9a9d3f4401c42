"""The colour of each state and verdict. It loads no rich, for the commands that print plain lines."""

_WORDS = {
    "green": "allowed, verified, ok, done, accepted, official, current, whole",
    "cyan": "conditional, running, newer",
    "yellow": "unclear, partial, stale, refused, stopped, stopping, cancelled, medium, expiring, skipped, "
    "unfinished",
    "red": "forbidden, changed, failed, finding, denied, expired, missing, terms changed, high, found, gone, "
    "revoked",
    "dim": "not held, not needed, replaced, superseded, low",
}
TONES = {word: colour for colour, words in _WORDS.items() for word in words.split(", ")}
