"""Make docs/screenshot.svg from the real app, on the demo's made-up data: python docs/make_screenshot.py"""

import asyncio
import re
from pathlib import Path

from datamgr.demo.sandbox import Sandbox
from datamgr.tui.app import DatamgrApp

OUTPUT = Path(__file__).resolve().with_name("screenshot.svg")
SIZE = (110, 34)


async def photograph(app):
    async with app.run_test(size=SIZE) as pilot, asyncio.timeout(60):

        async def shows(name):
            while not (
                (pane := getattr(app.screen, "pane", None)) and pane.details and name in pane.details.name
            ):
                await pilot.pause(0.05)

        await shows("demo")
        await pilot.press("l")
        await pilot.wait_for_scheduled_animations()
        return app.export_screenshot(title="datamgr tui")


with Sandbox() as sandbox:
    sandbox.prepare_for_tui()
    picture = asyncio.run(photograph(DatamgrApp(sandbox.workspace)))
# A picture in the docs should not call on a font server.
picture = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
OUTPUT.write_text(picture.replace("<svg ", '<svg xml:space="preserve" ', 1), encoding="utf-8")
print(f"Wrote {OUTPUT.name}")
