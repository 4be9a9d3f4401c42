"""After a deliberate change of look: pytest tests/tui/test_tui_looks.py --snapshot-update"""

import pytest

from datamgr.catalog.catalog import shipped_catalog
from datamgr.tui.app import DatamgrApp
from support import flip_byte

TERMS = {
    "id": "ward-agreement",
    "title": "A made-up ward agreement",
    "summary": "For research inside the lab.",
    "duties": ["Do not try to identify anyone."],
    "needs_acceptance": True,
    "permissions": {
        "redistribute": {"verdict": "forbidden", "reason": "Nobody else may be given a copy."},
        "commercial": {"verdict": "unclear", "reason": "The agreement does not say."},
        "train": {
            "verdict": "conditional",
            "reason": "Models stay private.",
            "conditions": ["tell the ward"],
        },
        "online-service": {"verdict": "allowed", "reason": "The ward permits it."},
    },
}


@pytest.fixture
def looks(user, publish, person, snap_compare, monkeypatch):
    """Only made-up datasets, and nothing on screen that tells the time, the host or a folder."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    user.write("licenses/ward-agreement.toml", TERMS)
    files = {"train.csv": b"id\n" + b"1\n" * 1200, "测试.csv": b"id\n1\n"}
    publish("exam-zh", "CC0-1.0", files, title="中文考试 [made up]")
    publish("letters", TERMS["id"], files, title="Made-up letters")
    publish(
        "ward-notes", TERMS["id"], files, mirror=files, title="Made-up notes", description="No patient's."
    )
    user.accept("letters")
    user.run("fetch", "exam-zh", "letters")
    flip_byte(user.folder("exam-zh") / "train.csv", 9)
    user.run("verify", "exam-zh", status=1)

    def compare(size, steps):
        async def before(pilot):
            ui = person(pilot)
            await ui.sees("v lists what changed")
            await ui.press("G", then="No patient's.")
            await steps(ui)
            await ui.until(lambda: all(worker.group == "default" for worker in ui.app.workers))
            await pilot.wait_for_scheduled_animations()

        with user.workspace() as workspace:
            for ref in shipped_catalog().recipes:
                del workspace.catalog.recipes[ref]
            return snap_compare(DatamgrApp(workspace), terminal_size=size, run_before=before)

    return compare


def test_the_datasets_at_80_by_24(looks):
    async def steps(ui):
        await ui.sees("^p Actions")

    assert looks((80, 24), steps)


def test_the_terms_on_a_wide_screen_in_the_light_theme(looks):
    async def steps(ui):
        await ui.press("t", "l")
        await ui.sees("Nobody else may be given a copy", "^p Actions")

    assert looks((180, 30), steps)


def test_the_choice_of_source_and_files(looks, user):
    user.accept("ward-notes")

    async def steps(ui):
        await ui.sees("^p Actions")
        await ui.press("f", then="To download: 2 files")
        await ui.press("space", then="To download: 1 file")

    assert looks((80, 24), steps)
