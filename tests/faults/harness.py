"""One fault from start to end: choose it by its seed, inject it, check, run the command again, and check."""

import random
from pathlib import Path
from typing import NamedTuple

from faults import checks
from faults.checks import KILLED
from faults.scenarios import CROWD, CROWDED, READERS, SCENARIOS
from faults.world import LARGE_BYTES

KILLS = ("kill at a step", "kill after a delay", "kill in a write")
CONNECTIONS = ("cut connection", "stalled connection", "corrupt connection")
# Every run of this many faults has each kind, and kills are half of them.
ROUND = [
    *[KILLS[0]] * 4,
    *[KILLS[1]] * 2,
    *[KILLS[2], "full disk", "read-only folder"] * 2,
    *CONNECTIONS,
    CROWDED.name,
]

MOST_DRAWS = 30


class FaultMissedError(AssertionError):
    """The command ended well and its fault never struck, so the run proves nothing."""


class Outcome(NamedTuple):
    kind: str
    scenario: str
    struck: bool
    broken: str | None


class Rehearsal(NamedTuple):
    before: checks.State
    goal: checks.State
    steps: list[int]
    heads: int


class Harness:
    def __init__(self, world, seed, scenarios=SCENARIOS):
        self.world, self.seed, self.scenarios = world, seed, scenarios
        self._rehearsals = {}

    def inject(self, number):
        """A fault can miss, as when a command ends before its kill. Then another of its kind is drawn."""
        pick, kind = random.Random(f"{self.seed}:{number}"), ROUND[number % len(ROUND)]
        able = [CROWDED] if kind == CROWDED.name else [s for s in self.scenarios if s.can_meet(kind)]
        for _ in range(MOST_DRAWS):
            scenario = pick.choice(able)
            try:
                if scenario is CROWDED:
                    self.crowd(pick)
                else:
                    self.alone(scenario, kind, pick)
            except FaultMissedError:
                continue
            except checks.BrokenPromiseError as error:
                return Outcome(kind, scenario.name, True, str(error))
            return Outcome(kind, scenario.name, True, None)
        return Outcome(kind, scenario.name, False, None)

    def alone(self, scenario, kind, pick, **chosen):
        world, arguments = self.world, scenario.arguments(self.world)
        rehearsal = self.set_up(scenario)
        if kind in CONNECTIONS:
            self._spoil_replies(scenario, kind, pick)
            ended = world.run(arguments)
            struck = any(map(_was_spoilt, world.server.requests))
            allowed = (0, 1 if kind == "corrupt connection" else 5, *scenario.fails_with)
        else:
            step = pick.randint(1, rehearsal.steps[0])
            fault = {"kind": kind, "step": step, "amount": _amount(kind, pick), "disk": world.disk}
            lasts = None if kind in KILLS else pick.choice([None, None, 1, 2, 3])
            fault |= {"lasts": lasts} | chosen
            ended = world.run(arguments, fault)
            struck = ended.status != 0 and ended.steps >= fault["step"]
            allowed = (0, *KILLED) if kind in KILLS else (0, 5)
        checks.check_ending(ended, allowed if struck else (0,))
        self._recover(scenario, rehearsal, [arguments], [ended])
        if not struck:
            raise FaultMissedError(f"{kind} missed {scenario.name}")

    def crowd(self, pick):
        """In half of the crowds, one of the commands is killed as well."""
        rehearsal = self.set_up(CROWDED)
        commands = [one.arguments(self.world) for one in [*CROWD, pick.choice(READERS)]]
        faults = [{} for _ in commands]
        if pick.random() < 0.5:
            victim = pick.randrange(len(CROWD))
            faults[victim] = {"kind": KILLS[0], "step": pick.randint(1, rehearsal.steps[victim])}
        order = pick.sample(range(len(commands)), len(commands))
        jobs = [(commands[n], faults[n]) for n in order]
        endings = self.world.launcher.run_together(jobs, self.world.user.env)
        for (_, fault), ended in zip(jobs, endings, strict=True):
            checks.check_ending(ended, (0, *KILLED) if fault else (0,))
        now = self._recover(CROWDED, rehearsal, [arguments for arguments, _ in jobs], endings)
        for action in {one.name for one in CROWD}:
            expected = checks.logged(rehearsal.goal, rehearsal.before, action)
            found = checks.logged(now, rehearsal.before, action)
            checks.require(found >= expected, f"the log lacks an entry for {action}")
        if any(faults) and not any(ended.status in KILLED for ended in endings):
            raise FaultMissedError("the kill missed the crowd")

    def set_up(self, scenario):
        """The first time, the work is also done with no fault, to count its steps and see how it ends."""
        world = self.world
        if scenario not in self._rehearsals:
            world.restore(scenario.start)
            scenario.prepare(world)
            world.save(scenario.name)
            world.serve("cases", scenario.serves, at="official")
            world.server.requests.clear()
            before = checks.observe(world)
            endings = [
                world.run(one.arguments(world)) for one in (CROWD if scenario is CROWDED else [scenario])
            ]
            for ended in endings:
                checks.check_ending(ended, (0,))
            goal = checks.check_nothing_is_lost(world, scenario, before)
            heads = sum(request.method == "HEAD" for request in world.server.requests)
            self._rehearsals[scenario] = Rehearsal(before, goal, [ended.steps for ended in endings], heads)
        world.restore(scenario.name)
        world.serve("cases", scenario.serves, at="official")
        return self._rehearsals[scenario]

    def _recover(self, scenario, rehearsal, commands, endings):
        world = self.world
        world.mend()
        now = checks.check_nothing_is_lost(world, scenario, rehearsal.before)
        unfinished = [arguments for arguments, ended in zip(commands, endings, strict=True) if ended.status]
        for arguments in unfinished:
            # An export that is already whole is never written over.
            exported = arguments[0] == "export" and Path(arguments[2]).exists()
            checks.check_ending(world.run(arguments), (2,) if exported else (0,))
        if unfinished:
            earlier, now = now, checks.check_nothing_is_lost(world, scenario, rehearsal.before)
            checks.require(now.events[: len(earlier.events)] == earlier.events, "the log lost an entry")
        checks.check_finished(world, now, rehearsal.goal, commands)
        return now

    def _spoil_replies(self, scenario, kind, pick):
        server, large = self.world.server, scenario.name == "large file"
        at = pick.randrange(LARGE_BYTES // 8 if large else 200)
        # The requests for sizes come first, and have no body to spoil.
        skip = self._rehearsals[scenario].heads + pick.randrange(scenario.downloads)
        when = {"times": pick.choice([1, 3, None]), "skip": skip}
        if kind == "stalled connection":
            self.world.user.configure(network={"timeout": 0.2, "retries": 1})
        spoil = dict(zip(CONNECTIONS, (server.cut, server.stall, server.corrupt), strict=True))[kind]
        spoil(None, at, **when)


def _amount(kind, pick):
    """Seconds of delay, the offset of the fatal write, or the bytes that stay free."""
    if kind == "kill after a delay":
        return pick.uniform(0, 0.01)
    return pick.choice([0, pick.randrange(2**13), pick.randrange(2**16)])


def _was_spoilt(request):
    flipped = request.flip_byte is not None and request.flip_byte < request.sent
    return request.method == "GET" and (flipped or request.sent in (request.cut_after, request.stall_after))
