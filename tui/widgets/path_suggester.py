"""Completes a path as it is typed. The right arrow takes the suggestion."""

import asyncio
import glob
import os

from textual.suggester import Suggester


class PathSuggester(Suggester):
    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        # Only a name that has been begun: a dataset's folder is not listed unasked.
        if not os.path.basename(value):
            return None
        typed = os.path.expanduser(value)
        first = min(await asyncio.to_thread(glob.glob, f"{glob.escape(typed)}*"), default=None)
        return first and value + first[len(typed) :]
