"""Another command rotates the master key just before each statement of this one, in turn."""

import itertools

import pytest
import sqlcipher3

from datamgr.operations.keys import rotate


@pytest.mark.parametrize("first", range(3, 11))
@pytest.mark.parametrize("gap", [0, 7])
def test_a_rotation_at_any_moment_is_not_taken_for_damage(user, monkeypatch, first, gap):
    user.run("key", "rotate")
    connect, numbers, rotated = sqlcipher3.connect, itertools.count(1), []

    def connect_and_watch(*arguments, **options):
        def before_statement(sql):
            if (
                not connection.in_transaction
                and not sql.startswith("--")
                and next(numbers) in (first, first + gap)
            ):
                with monkeypatch.context() as unwatched, user.workspace() as elsewhere:
                    unwatched.setattr(sqlcipher3, "connect", connect)
                    rotated.append(rotate(elsewhere))

        connection = connect(*arguments, **options)
        connection.set_trace_callback(before_statement)
        return connection

    monkeypatch.setattr("datamgr.store.connection.BUSY_SECONDS", 0.05)
    monkeypatch.setattr(sqlcipher3, "connect", connect_and_watch)
    with user.workspace() as workspace:
        for _ in range(5):
            workspace.store.log.append("verify", None, "ok", "Checked.")
            chain = workspace.store.log.check()
    assert len(rotated) == len({first, first + gap})  # SQLite swallows what a trace callback raises
    assert chain.broken_at is None
    assert len(user.events("--action", "verify")) == 5
