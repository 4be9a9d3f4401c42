"""Paths as people type them."""

import os
from pathlib import Path


def expanded(typed: str | Path) -> Path:
    """With `~` replaced. `Path.expanduser` would raise on a name such as `~draft`, which is no user's."""
    return Path(os.path.expanduser(typed))
