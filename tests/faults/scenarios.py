"""The work that faults are injected into."""

from collections.abc import Callable
from dataclasses import dataclass

from support import flip_byte


@dataclass(frozen=True)
class Scenario:
    name: str
    command: str  # {outbox} and {own} are folders of the world
    changes: tuple[str, ...] = ()  # the datasets that it may touch
    prepare: Callable = lambda world: None
    start: str = "in use"
    serves: str = "official"  # the edition of `cases` at its official address
    downloads: int = 0  # files from the file server
    deletes: bool = False
    hashed: bool = True  # or else nothing could tell a corrupt reply
    fails_with: tuple[int, ...] = ()  # other exit statuses that a spoilt reply may give

    def can_meet(self, kind):
        return "connection" not in kind or (self.downloads and (self.hashed or "corrupt" not in kind))

    def arguments(self, world):
        return [word.format(outbox=world.outbox, own=world.own) for word in self.command.split()]


def holding(*names):
    def prepare(world):
        world.user.run("fetch", *names)
        world.user.run("verify")

    return prepare


def damaged(world):
    holding("cases")(world)
    flip_byte(world.user.folder("cases") / "part0/t0.csv", at=30)
    flip_byte(world.user.folder("cases") / "part1/t1.csv", at=30)
    (world.user.folder("cases") / "part0/t2.csv").unlink()
    world.user.run("verify", status=1)


def built_table_deleted(world):
    holding("questions", "answers")(world)
    (world.user.folder("answers") / "built/joined.jsonl").unlink()
    world.user.run("verify", status=1)


def subscribed(world):
    world.user.accept("journal", "--reference", "Site licence 42")


def with_two_slots(world):
    holding("cases")(world)
    world.user.run("key", "add", "key-file", world.lab / "second.key")


PAIR = ("questions", "answers")
SCENARIOS = [
    Scenario("first fetch", "fetch cases", ("cases",), start="empty", downloads=4),
    Scenario("large file", "fetch large", ("large",), downloads=1),
    Scenario("many files", "fetch many", ("many",), downloads=40),
    Scenario("PhysioNet", "fetch project", ("project",)),
    Scenario("Drive", "fetch drive", ("drive",), downloads=3),
    Scenario("Zenodo", "fetch zenodo", ("zenodo",), downloads=3),
    Scenario("figshare", "fetch figshare", ("figshare",), downloads=3),
    Scenario("GitHub", "fetch github", ("github",), downloads=3),
    Scenario("GitHub archive", "fetch archive", ("archive",), downloads=1, fails_with=(5,)),
    Scenario("Hub", "fetch hub", ("hub",), downloads=3),
    Scenario(
        "JAMA",
        "fetch journal --delay 0",
        ("journal",),
        subscribed,
        downloads=3,
        hashed=False,
        fails_with=(1,),
    ),
    Scenario("repair", "fetch cases --repair", ("cases",), damaged, downloads=3),
    Scenario(
        "repin", "fetch cases --refresh --repin revised", ("cases",), holding("cases"), serves="revised"
    ),
    Scenario("switch source", "fetch cases --source mirror", ("cases",), holding("cases"), downloads=3),
    Scenario("adopt", "adopt own {own}", ("own",)),
    Scenario("fetch and build", "fetch answers", ("answers",), holding("questions"), downloads=1),
    Scenario("build again", "fetch answers", ("answers",), built_table_deleted),
    Scenario("export folder", "export cases {outbox}/copy", (), holding("cases")),
    Scenario("export zip", "export cases {outbox}/copy.zip", (), holding("cases")),
    Scenario("remove", "remove cases --yes", ("cases",), holding("cases"), deletes=True),
    Scenario("remove a parent", "remove questions --yes", PAIR, holding(*PAIR), deletes=True),
    Scenario("key rotate", "key rotate", (), with_two_slots),
]

# Any order of these must succeed, and end in the same state. The readers take turns at the eighth place.
CROWD = [
    Scenario("fetch", "fetch cases"),
    Scenario("fetch", "fetch answers cases"),
    Scenario("verify", "verify kept"),
    Scenario("remove", "remove own --yes"),
    Scenario("key", "key rotate"),
    Scenario("export", "export kept {outbox}/copy"),
    Scenario("accept", "accept mimic-iv-note --by Lab-manager --purpose Testing"),
]
READERS = [Scenario("", "list"), Scenario("", "log"), Scenario("", "show cases")]
CROWDED = Scenario(
    "eight at once", "", ("cases", "answers", "own"), holding("questions", "own"), deletes=True
)
