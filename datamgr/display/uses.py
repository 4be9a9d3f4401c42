"""What each use, and each verdict on it, is called."""

from rich.text import Text

from datamgr.catalog.terms import Use
from datamgr.display.kit import toned

HEADINGS: dict[Use, str] = {
    "redistribute": "Share",
    "commercial": "Comm",
    "train": "Train",
    "online-service": "Online",
}
QUESTIONS: dict[Use, str] = {
    "redistribute": "Share it with others",
    "commercial": "Use it commercially",
    "train": "Train a model on it",
    "online-service": "Send it to an online service",
}
ANSWERS = {"allowed": "yes", "conditional": "if", "unclear": "?", "forbidden": "no"}


def answer(verdict: str) -> Text:
    return toned(verdict, ANSWERS[verdict])
