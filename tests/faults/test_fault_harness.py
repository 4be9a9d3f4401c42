"""A short run of the harness, proof that its checks can fail, and each step at which one once did."""

import random
import shutil
import sys
from contextlib import suppress

import pytest

if sys.platform != "linux":
    pytest.skip("the harness needs Linux", allow_module_level=True)

from faults import checks
from faults.harness import ROUND, FaultMissedError, Harness
from faults.scenarios import SCENARIOS
from faults.world import World

from support import flip_byte

NAMED = {scenario.name: scenario for scenario in SCENARIOS}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with World(tmp_path_factory.mktemp("faults")) as world:
        yield Harness(world, seed=1)


@pytest.fixture
def harness(shared, monkeypatch):
    monkeypatch.setenv("HOME", str(shared.world.lab / "user"))
    for name, value in shared.world.physionet.environment.items():
        monkeypatch.setenv(name, value)
    return shared


def test_two_rounds_of_faults_lose_nothing(harness):
    outcomes = [harness.inject(number) for number in range(2 * len(ROUND))]
    assert [outcome for outcome in outcomes if outcome.broken or not outcome.struck] == []


@pytest.mark.parametrize("kind", ["kill at a step", "full disk", "read-only folder"])
def test_a_fault_that_never_strikes_does_not_pass(harness, kind):
    with pytest.raises(FaultMissedError):
        harness.alone(NAMED["key rotate"], kind, random.Random(0), step=10**6)


def test_a_cut_that_spoils_no_reply_does_not_pass(harness, monkeypatch):
    monkeypatch.setattr(harness.world.server, "cut", lambda *_, **__: None)
    with pytest.raises(FaultMissedError):
        harness.alone(NAMED["first fetch"], "cut connection", random.Random(0))


@pytest.mark.parametrize("name", ["Drive", "Zenodo", "figshare", "GitHub", "GitHub archive", "Hub", "JAMA"])
def test_each_host_survives_a_kill_and_a_cut(harness, name):
    for kind in ("kill at a step", "cut connection"):
        harness.alone(NAMED[name], kind, random.Random(name))


def sql(statement):
    def sabotage(world):
        with world.user.workspace() as workspace:
            workspace.store.db.execute(statement)

    return sabotage


def cut_the_log_and_its_head(world):
    sql("DELETE FROM events WHERE seq > 1")(world)
    sql("REPLACE INTO log_head SELECT 1, seq, hash FROM events")(world)


def delete_a_file_and_notice(world):
    (world.user.folder("cases") / "part0/t0.csv").unlink()
    world.user.run("verify", "cases", status=1)


def leave_half_an_export(world):
    world.user.run("export", "cases", world.outbox / "copy")
    shutil.rmtree(world.outbox / "copy/data/part1")


SABOTAGE = {
    "files differ": lambda world: flip_byte(world.user.folder("cases") / "part0/t0.csv"),
    "does not open": lambda world: flip_byte(world.user.home / "manifest.db", at=100),
    "chain is broken": sql("UPDATE events SET summary = 'Nothing.' WHERE seq = 1"),
    "lost an entry": cut_the_log_and_its_head,
    "kept was disturbed": lambda world: world.user.run("remove", "kept", "--yes"),
    "bytes that were held are gone": delete_a_file_and_notice,
    "half an export": leave_half_an_export,
}


@pytest.mark.parametrize("promise", SABOTAGE)
def test_a_sabotaged_store_is_caught(harness, promise):
    scenario = NAMED["switch source"]
    before = harness.set_up(scenario).before
    checks.check_nothing_is_lost(harness.world, scenario, before)
    SABOTAGE[promise](harness.world)
    with pytest.raises(checks.BrokenPromiseError, match=promise):
        checks.check_nothing_is_lost(harness.world, scenario, before)


def test_a_job_that_was_never_done_is_caught(harness):
    goal = harness.set_up(NAMED["switch source"]).goal
    with pytest.raises(checks.BrokenPromiseError, match="not finished"):
        checks.check_finished(harness.world, checks.observe(harness.world), goal, [])


def strike_the_last_steps(harness, name, kind, count, **chosen):
    """The last `count` steps at which this fault stops the command. At the others it comes too late."""
    struck = []
    for step in range(harness.set_up(NAMED[name]).steps[0], 0, -1):
        with suppress(FaultMissedError):
            harness.alone(NAMED[name], kind, random.Random(step), step=step, **chosen)
            struck.append(step)
        if len(struck) == count:
            return
    pytest.fail(f"{kind} struck only at steps {struck}")


def test_no_kill_leaves_an_export_that_the_log_does_not_know_of(harness):
    strike_the_last_steps(harness, "export zip", "kill at a step", 9)


def test_no_kill_leaves_a_stray_copy_of_the_key_slots(harness):
    strike_the_last_steps(harness, "key rotate", "kill at a step", 7)


def test_a_full_disk_during_rotation_is_not_taken_for_damage(harness):
    strike_the_last_steps(harness, "key rotate", "full disk", 9, amount=0, lasts=None)


def test_files_whose_record_could_not_be_written_do_not_show_as_verified(harness):
    strike_the_last_steps(harness, "first fetch", "full disk", 5, amount=0, lasts=1)


def test_a_repin_that_fails_halfway_does_not_show_two_editions_as_verified(harness):
    world, repin = harness.world, NAMED["repin"]
    harness.set_up(repin)
    world.server.fail("cases/official/part1/t3.csv", 404, times=None)
    for _ in range(2):
        world.user.run(*repin.arguments(world), status=5)
        assert world.user.json("show", "cases")["state"] == "partial"
    world.mend()
    world.user.run(*repin.arguments(world))
    assert world.user.json("show", "cases")["state"] == "verified"


def test_a_partial_file_is_cleared_once_its_bytes_turn_up_in_place(harness):
    world = harness.world
    harness.set_up(NAMED["large file"])

    def cut_then_refuse_the_rest(request):
        request.cut_after = 2**20
        return world.server.reply(request, 404, b"") if request.headers["Range"] else None

    world.server.inject(None, cut_then_refuse_the_rest, times=None)
    # With several connections, another's 404 could end the download before the first had written a byte.
    world.user.run("fetch", "large", "--connections", "1", status=5)
    assert checks.observe(world).litter
    (folder := world.user.home / "data/large/1").mkdir(parents=True)
    shutil.copy(world.folder / "large.bin", folder)
    world.user.run("fetch", "large")
    assert not checks.observe(world).litter
