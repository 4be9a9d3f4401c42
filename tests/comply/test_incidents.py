"""An incident stays open until a person closes it."""

from datamgr.catalog.catalog import shipped_catalog


def test_an_incident_outlives_its_data_and_keeps_every_step(user, physionet):
    user.accept("mimic-iv-note")
    user.run("fetch", "mimic-iv-note", "--repin", "made-up files")
    opened = user.json("incident", "open", "mimic-iv-note", "--what", "Pasted into [red]a chat")
    duties = shipped_catalog().terms_for("physionet-credentialed-1.5.0").duties
    assert opened["duties"] == {"physionet-credentialed-1.5.0": duties}
    user.run("remove", "mimic-iv-note", "--yes")
    user.run("incident", "note", opened["id"], "--text", "Told the officer\x1b[2J")
    (listed,) = user.json("incident", "list")["incidents"]
    assert (listed["id"], listed["dataset"], listed["open"]) == (opened["id"], "mimic-iv-note", True)
    user.run("incident", "close", opened["id"], "--reason", "Deleted by the service")
    user.run("incident", "close", opened["id"], "--reason", "Again", status=2)
    assert user.json("incident", "list")["incidents"][0]["open"] is False
    shown = user.run("incident", "list").out
    assert all(text in shown for text in ("[red]a chat", "officer\\x1b[2J", "Deleted by the service"))
    actions = [one["action"] for one in user.events() if one["action"].startswith("incident")]
    assert actions == ["incident-open", "incident-note", "incident-close"]
    assert "PHI-report@physionet.org" in user.run("incident", "open", "mimic-iv-note", "--what", "More").out


def test_terms_with_no_duties_get_none_made_up(user, server):
    user.run("add", "ward", server.url_of("ward.csv"), "--terms", "confidential")
    assert "list no duties" in user.run("incident", "open", "ward", "--what", "A lost laptop").out


def test_a_bad_call_records_no_incident(user):
    user.run("incident", "open", "no-such-data", "--what", "Lost", status=2)
    user.run("incident", "open", "cmexam", "--what", " ", status=2)
    user.run("incident", "open", "cmexam", status=2)
    user.run("incident", "note", "12345678", "--text", "Told", status=2)
    assert user.json("incident", "list") == {"incidents": []}
