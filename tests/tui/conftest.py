import asyncio
from contextlib import asynccontextmanager

import pytest
from textual._context import visible_screen_stack
from textual.screen import ModalScreen

from datamgr.tui.app import DatamgrApp
from standins import datasets
from standins.physionet import PhysioNet

SITE = "https://data.example/"
PATIENCE = 90


class Person:
    """Somebody at the keyboard, who waits for what they expect to see and never for a length of time."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        # As the app does before it draws. Otherwise what is behind a dialog is cached as blank.
        visible_screen_stack.set(self.app._background_screens)
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def in_dialog(self):
        return isinstance(self.app.screen, ModalScreen)

    @property
    def told(self):
        return " ".join(f"{note.title} {note.message}" for note in self.app._notifications)

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE):
                while not condition():
                    await asyncio.sleep(0.02)
        except TimeoutError:
            pytest.fail(f"It did not happen. Told: {self.told}\n{self.text}")

    async def sees(self, *phrases):
        await self.until(lambda: all(phrase in self.text for phrase in phrases))

    async def press(self, *keys, then=None):
        await self.pilot.press(*keys)
        if then:
            await self.sees(then)

    async def type(self, text, *keys, then=None):
        """Pasted, since the pilot waits for the screen after each key."""
        await self.until(lambda: hasattr(self.app.focused, "insert_text_at_cursor"))
        self.app.focused.value = text
        await self.pilot.pause()
        await self.press(*keys, then=then)

    async def click(self, phrase):
        """Once it stands still: a dialog is centred again a moment after its text has grown."""
        places = []
        while len(places) < 3 or len(set(places[-3:])) > 1:
            await self.pilot.pause()
            await self.sees(phrase)
            row, line = next((row, line) for row, line in enumerate(self.lines) if phrase in line)
            places.append((line.index(phrase) + 1, row))
        await self.pilot.click(offset=places[-1])

    async def close(self):
        await self.press("escape")
        await self.until(lambda: not self.in_dialog)

    async def pick(self, name):
        await self.press("slash")
        await self.type(name, "enter")
        await self.until(lambda: (shown := self.app.screen.pane.details) and shown.name == name)

    async def accept_terms(self):
        await self.sees("Accept… (a)")
        await self.press("a", then="Your name")
        await self.type("Lab manager", "enter")
        await self.type("Testing", "enter")


@pytest.fixture
def person():
    return Person


@pytest.fixture
def tui(user):
    @asynccontextmanager
    async def opened(size=(80, 24), first="Citations"):
        with user.workspace() as workspace:
            async with DatamgrApp(workspace).run_test(size=size) as pilot:
                ui = Person(pilot)
                await ui.sees(first)
                if first == "Citations":
                    await ui.until(lambda: ui.app.screen.pane.details)
                yield ui

    return opened


@pytest.fixture
def publish(user, server):
    """Put a made-up dataset on the stand-in, and its recipe in the user's catalog."""
    user.rewrite(SITE, f"{server.url}/")

    def published(name, terms="MIT", files=None, mirror=None, **recipe):
        def rows(first):
            return [{"id": n, "text": datasets.prose(f"{name}{n}", 40)} for n in range(first, first + 20)]

        files = files or {"train.csv": datasets.csv_bytes(rows(0)), "test.csv": datasets.csv_bytes(rows(20))}
        sources = []
        for source, content in {"official": files, "campus": mirror}.items():
            if content:
                server.files |= {f"{source}/{name}/{path}": data for path, data in content.items()}
                urls = [{"url": f"{SITE}{source}/{name}/{path}"} for path in content]
                role = "official" if source == "official" else "third-party-mirror"
                sources.append({"id": source, "role": role, "kind": "url", "files": urls})
        user.write(f"recipes/{name}.toml", {"name": name, "terms": terms, "sources": sources, **recipe})
        return files

    return published


@pytest.fixture
def physionet(user):
    with PhysioNet() as running:
        running.publish(
            "ward-notes", "1.0", {"notes.csv": b"id,text\n1,made up\n", "extra/more.csv": b"id\n1\n"}
        )
        user.configure(rewrite=running.rewrite)
        user.run("add", "ward", "physionet://ward-notes/1.0", "--terms", "physionet-credentialed-1.5.0")
        yield running
