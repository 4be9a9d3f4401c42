"""What runs leave behind, and what later runs and outputs make of it."""

import json
import os
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from datamgr.copies import kinds, search
from datamgr.errors import TransferError
from datamgr.guarding.requests.inspection import Inspector
from datamgr.store import events
from datamgr.store.files import Files
from standins import datasets

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can watch")
# Stands for tokenising or training: nothing of its input can be recognised in what it writes.
ENCODE = "encode() { cat \"$@\" | od -An -tu1 -v | tr -s ' '; }\n"
SEND = "curl -s -o /dev/null -w '%{http_code}' -d 'chest pain' https://service.test"
TRAIN = ("--output", "ckpt", "--as", "model")
# What Hugging Face's datasets does, cold and warm. A folder's name stands for the hash of its source.
LOADER = """
load() {
    folder=$HOME/.cache/huggingface/datasets/json/$1/0.0.0/ab12
    mkdir -p $(dirname $folder); : > ${folder}_builder.lock
    if [ ! -d $folder ]; then
        mkdir $folder.incomplete; cat $2 > $folder.incomplete/part
        echo {} > $folder.incomplete/dataset_info.json
        mv $folder.incomplete/part $folder.incomplete/json-train.arrow; mv $folder.incomplete $folder
    fi
    cat $folder/dataset_info.json $folder/json-train.arrow > /dev/null
    [ -f $folder/cache-1.arrow ] || {
        encode $folder/json-train.arrow $3 > $folder/tmp; mv $folder/tmp $folder/cache-1.arrow
    }
    cat $folder/cache-1.arrow
}
"""


@pytest.fixture
def sh(lab):
    def run(script, *options, status=0, env=None):
        named = {"NOTES": str(lab.notes_file), "QUIZ": str(lab.quiz_file), **(env or {})}
        script = f"{ENCODE}{LOADER}{script}"
        return lab.user.run("run", *options, "--", "bash", "-ec", script, status=status, env=named)

    return run


def listed(lab, *more, name="notes"):
    report = lab.user.json("copies", name, *more, status=None)
    return {os.path.relpath(copy["path"]): copy["how"] for copy in report["copies"]}


def train(lab, sh, inputs, *options, status=0):
    """The parents of a new model, and whether it may be passed on."""
    shutil.rmtree("ckpt", ignore_errors=True)
    sh(f"mkdir ckpt; {{ {inputs}; date +%N; }} | gzip > ckpt/model.bin", *TRAIN, *options, status=status)
    return sorted(lab.last_run["datasets"]), is_open(lab)


def is_open(lab, name="model"):
    return lab.user.run("check", name, "--use", "redistribute", status=None).status == 0


def test_what_is_written_after_a_read_is_a_copy_and_the_rest_is_not(lab, sh):
    ran = sh("""
        encode $QUIZ > before; exec 3> opened-before 4> only-opened; encode $QUIZ >&4
        encode $NOTES >&3; encode $NOTES > tmp; mv tmp renamed
        mkdir part; encode $NOTES > part/shard; mv part whole
        encode $NOTES > deleted; rm deleted
        echo '{"accuracy": 0.5}' > metrics.json; : > x.lock; seq 9000 > tokenizer.json; seq 9000 > plain.py
        head -1 $NOTES > quoted.py; mkdir .triton; encode $NOTES > .triton/kernel
    """)
    written = dict.fromkeys(["opened-before", "renamed", "whole/shard"], "written")
    assert listed(lab) == {**written, "quoted.py": "found"}, ran.text
    assert "renamed" not in json.dumps(lab.user.events())
    assert lab.user.json("copies", "quiz")["copies"] == []


@pytest.mark.parametrize("then", ["true", "cp ids moved; rm ids", "mv ids moved"])
def test_a_tokenised_file_from_an_earlier_run_is_a_read(lab, sh, then):
    sh("encode $NOTES > ids")
    subprocess.run(then, shell=True, check=True)
    assert train(lab, sh, "cat ids moved 2>/dev/null || true") == (["notes@1"], False)


def test_a_copy_is_put_to_the_gate_before_it_opens(lab, sh):
    sh("encode $NOTES > ids")
    sh(f"cat ids > /dev/null; {SEND} > status", status=3)
    assert Path("status").read_text() == "403"
    sh("cat ids > agent", "--no-data", status=1)
    lab.user.run("revoke", "notes", "--reason", "Ended")
    sh("cat ids > revoked", status=1)
    assert Path("agent").read_text() == Path("revoked").read_text() == ""


def test_a_copy_ends_when_it_is_cleared_or_written_afresh(lab, sh):
    sh("encode $NOTES > cleared; encode $NOTES $QUIZ > afresh; encode $QUIZ $NOTES > added")
    lab.user.run("false-alarm", "allow", "cleared", "--reason", "Only counts")
    sh("encode $QUIZ > afresh; encode $QUIZ >> added")
    assert listed(lab) == {"added": "written"}
    assert train(lab, sh, "cat afresh") == (["quiz@1"], True)
    assert train(lab, sh, "cat cleared $QUIZ", "--reads", "quiz") == (["quiz@1"], True)
    lab.user.run("false-alarm", "revoke", "cleared")
    assert "cleared" in listed(lab)


def test_restricted_data_that_is_not_guarded_has_copies_too(lab, sh):
    uses = {
        use: {"verdict": "allowed", "reason": "Yes."} for use in ("commercial", "train", "online-service")
    }
    uses["redistribute"] = {"verdict": "forbidden", "reason": "No."}
    lab.user.write("licenses/own.toml", {"id": "own", "title": "Own", "summary": "Own", "permissions": uses})
    lab.hold("survey", "own", [{"text": (answer := datasets.prose("survey", 90))}])
    Path("pasted.txt").write_text(answer)
    assert train(lab, sh, "cat pasted.txt") == (["survey@1"], False)
    assert listed(lab, name="survey") == {"pasted.txt": "found", "ckpt/model.bin": "written"}


def test_a_warm_load_has_its_true_parents_and_open_data_stays_open(lab, sh):
    both = "cat $NOTES; load n $NOTES; load q $QUIZ"
    for _ in ("cold", "warm"):
        assert train(lab, sh, both) == (["notes@1", "quiz@1"], False)
    assert train(lab, sh, "load n /nowhere") == (["notes@1"], False)
    assert train(lab, sh, "load q /nowhere") == (["quiz@1"], True)
    lab.user.run("export", "model", "published")
    # That map could have held the notes too, had the two been joined.
    assert train(lab, sh, "cat $HOME/.cache/huggingface/datasets/json/q/*/*/cache-1.arrow")[1] is False


def test_a_map_that_opens_restricted_files_binds_a_later_load(lab, sh):
    sh("cat $NOTES > /dev/null; load q $QUIZ $NOTES > /dev/null")
    assert train(lab, sh, "load q /nowhere") == (["notes@1", "quiz@1"], False)


MAPS = """
import sys, datamgr, datasets
def encode(row): return {"ids": list(str(row).encode())}
def peek(row): return {"ids": list(open(sys.argv[1], "rb").read(900))}
quiz, *notes = (datamgr.table(name).to_hf() for name in sys.argv[2:])
for table in (quiz, *notes):
    table.map(encode, remove_columns=table.column_names)
if notes:
    datasets.concatenate_datasets([one.select_columns(["text"]) for one in (quiz, *notes)]).map(encode)
if sys.argv[1]:
    quiz.map(peek)
"""


def test_maps_of_our_own_tables_are_followed_as_those_in_the_cache_are(lab, sh):
    lab.hold("pages", "MIT", [{"text": datasets.prose(f"page {n}", 40)} for n in range(5)])
    Path("maps.py").write_text(MAPS)
    maps = f"{sys.executable} maps.py"
    sh(f"{maps} $NOTES pages notes")
    assert train(lab, sh, f"{maps} '' pages") == (["pages@1"], True)
    assert train(lab, sh, f"{maps} $NOTES pages") == (["notes@1", "pages@1"], False)
    left = lab.user.json("remove", "notes", "--yes")["remains"]["copies"]
    assert {"pages" in path for path in left if "cache-" in path} == {True}
    lab.user.run("copies", "notes", "--delete", status=None)
    assert not list(lab.user.home.rglob("cache-*.arrow"))


def test_the_cache_of_an_unknown_file_stays_unaccounted_for(lab, sh):
    Path("mystery.csv").write_text("age\n71\n")
    for _ in ("cold", "warm"):
        assert train(lab, sh, "load q $QUIZ; load m mystery.csv")[1] is False


def test_files_that_every_run_shares_carry_nothing_over(lab, sh):
    shared = "~/.ipython/history.sqlite ~/.bash_history wandb/debug.log lm_cache_rank0.db"
    use = f"for file in {shared}; do exec 3<> $file; cat <&3 > /dev/null; seq 3000 >&3; done"
    sh(f"mkdir -p ~/.ipython wandb; cat $NOTES > /dev/null; {use}")
    assert listed(lab) == {"lm_cache_rank0.db": "written"}
    assert train(lab, sh, f"{use}; cat $QUIZ; {SEND}") == (["quiz@1"], True)
    assert train(lab, sh, "cat lm_cache_rank0.db") == (["notes@1"], False)


def test_an_unaccounted_file_is_named_and_closes_the_output_until_its_parents_are_stated(lab, sh):
    Path("ids.npy").write_bytes(b"\x93NUMPY" + bytes(range(256)))
    Path("settings.json").write_text('{"rate": 0.1}')
    script = "mkdir ckpt; cat $QUIZ ids.npy settings.json | gzip > ckpt/model.bin"
    told = sh(script, *TRAIN).err
    assert ("ids.npy" in told, "settings.json" in told, is_open(lab)) == (True, False, False)
    sh("cat ckpt/model.bin $QUIZ | gzip > next; mv next ckpt/model.bin", *TRAIN)
    assert not is_open(lab)
    sh("true", *TRAIN, "--reads", "quiz")
    assert lab.user.json("show", "model")["version"] == "2"
    lab.user.run("export", "model", "published")
    assert train(lab, sh, "cat $QUIZ", "--no-watch")[1] is False


def test_a_base_model_is_named_by_its_place_and_a_renamed_model_by_its_hash(lab, sh, tmp_path):
    snapshot = tmp_path / "hub" / "models--lab--base" / "snapshots" / "c0ffee"
    snapshot.mkdir(parents=True)
    (tmp_path / "shared-blob").write_bytes(os.urandom(999))
    (snapshot / "model.safetensors").symlink_to(tmp_path / "shared-blob")
    assert train(lab, sh, f"cat {snapshot}/* $QUIZ") == (["quiz@1"], True)
    assert lab.user.json("show", "model")["made"]["base_models"] == ["lab/base@c0ffee"]
    assert "lab/base@c0ffee" in lab.user.run("show", "model").out
    sh(
        "mkdir first; { sha1sum $NOTES; head -c 5000000 /dev/urandom; } | gzip > first/w.bin",
        "--output",
        "first",
        "--as",
        "first",
    )
    shutil.copy("first/w.bin", "start.pt")
    assert train(lab, sh, "cat start.pt | sha1sum; cat $QUIZ") == (["first@1", "quiz@1"], False)


@pytest.fixture
def exam(lab):
    (folder := lab.folder / "exam").mkdir()
    for split in ("train", "test"):
        (folder / f"{split}.jsonl").write_bytes(datasets.jsonl_bytes([{"text": datasets.prose(split, 60)}]))
    tables = [{"name": s, "file": f"{s}.jsonl", "evaluation_only": s == "test"} for s in ("train", "test")]
    sources = [{"kind": "local", "folder": str(folder)}]
    lab.user.write(
        "recipes/exam.toml", {"name": "exam", "terms": "MIT", "sources": sources, "tables": tables}
    )
    lab.user.run("fetch", "exam")
    return folder


def test_weights_mean_training(lab, sh, exam):
    assert train(lab, sh, f"cat {exam}/train.jsonl") == (["exam@1"], True)
    sh(f"encode {exam}/train.jsonl > ckpt/model.bin; cat {exam}/test.jsonl > /dev/null", *TRAIN)
    assert is_open(lab), "it was tested after it was saved"
    sh(f"encode {exam}/test.jsonl > ids")
    sh("cat ids", "--use", "train", status=1)
    for inputs in (f"cat {exam}/test.jsonl", "cat ids"):
        assert train(lab, sh, inputs, status=3) == (["exam@1"], False)
    sh("true", *TRAIN, "--reads", "exam")
    assert not is_open(lab)


def test_a_killed_guard_loses_no_copy_and_its_checkpoint_binds_what_is_recorded_later(lab, sh):
    script = f"{ENCODE}mkdir ckpt; encode {lab.notes_file} > ckpt/model.bin; read"
    process = lab.user.start("run", *TRAIN, "--", "bash", "-c", script, stdin=subprocess.PIPE)
    deadline = time.monotonic() + 120
    with lab.user.workspace() as workspace:
        while not workspace.store.copies.existing("notes@1"):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    process.kill(), process.communicate("\n")
    sh("true", *TRAIN, "--reads", "quiz")
    assert (sorted(lab.last_run["datasets"]), is_open(lab)) == (["notes@1", "quiz@1"], False)


def test_a_read_only_job_leaves_its_copies_in_the_spool(lab, sh, tmp_path):
    lab.user.run("index")
    job = {"DATAMGR_READONLY": "1", "DATAMGR_SPOOL": str(tmp_path / "spool")}
    sh("encode $NOTES > ids", env=job)
    sh(f"cat ids > /dev/null; {SEND} > /dev/null", status=3, env=job)
    lab.user.run("log", env={"DATAMGR_SPOOL": job["DATAMGR_SPOOL"]})
    assert listed(lab) == {"ids": "written"}


@pytest.mark.parametrize("output", ["ckpt", "ckpt/model.bin"])
def test_a_restricted_output_is_private_and_a_dangling_link_spoils_nothing(lab, sh, output):
    subprocess.run(["git", "init", "-q"], check=True)
    link = "; ln -s gone ckpt/latest; mkfifo ckpt/pipe" if output == "ckpt" else ""
    sh(f"mkdir ckpt; encode $NOTES > ckpt/model.bin{link}", "--output", output, "--as", "model")
    assert stat.S_IMODE(os.stat(output).st_mode) & 0o077 == 0
    assert subprocess.run(["git", "status", "--porcelain"], capture_output=True, check=True).stdout == b""
    lab.user.run("verify", "model")


def test_a_record_that_fails_can_be_made_again(lab, sh, monkeypatch):
    def full(*_):
        raise TransferError("The disk is full.")

    with monkeypatch.context() as patched:
        patched.setattr(Files, "put", full)
        assert "--as model -- true" in sh("mkdir ckpt; encode $NOTES > ckpt/w.bin", *TRAIN, status=1).err
    sh("true", *TRAIN)
    assert (lab.user.json("show", "model")["version"], lab.last_run["datasets"]) == ("1", ["notes@1"])


def test_an_unchanged_file_is_examined_once_and_an_image_never(lab, sh, monkeypatch):
    examined, files = [], Inspector.files
    monkeypatch.setattr(Inspector, "files", lambda self, paths: examined.extend(paths) or files(self, paths))
    Path("text.txt").write_text(datasets.prose("harmless", 90))
    Path("scan.png").write_bytes(b"\x89PNG" + os.urandom(99))
    for script in ("true", "true", "echo more >> text.txt"):
        sh(f"{script}; cat text.txt scan.png > /dev/null")
    assert [name for name in map(os.path.basename, examined) if "." in name] == ["text.txt"] * 2


def test_copies_searches_caches_once_and_deletes_nothing_else(lab, monkeypatch):
    script = (
        f"{ENCODE}{LOADER}load n {lab.notes_file}; load q {lab.quiz_file}; cp {lab.notes_file} mine.jsonl"
    )
    subprocess.run(["bash", "-ec", script], check=True, stdout=subprocess.DEVNULL)
    cache = Path.home() / ".cache/huggingface/datasets/json"
    folder = os.path.relpath(cache / "n/0.0.0/ab12")
    cached = {f"{folder}/json-train.arrow": "found", f"{folder}/cache-1.arrow": "written"}
    assert listed(lab) == cached
    assert listed(lab, ".", lab.notes_file.parent) == {**cached, "mine.jsonl": "found"}
    with monkeypatch.context() as patched:
        patched.setattr(search, "scan_inputs", None)
        assert listed(lab, "--delete") == {"mine.jsonl": "found"}
    assert (os.path.exists(folder), len(list(cache.glob("q/*/*/*.arrow")))) == (False, 2)
    Path("mine.jsonl").write_text("Cleaned")
    assert "Other folders" in lab.user.run("copies", "notes").out


def test_settings_that_two_models_share_do_not_restrict_the_open_one(lab, sh):
    for name in ("NOTES", "QUIZ"):
        settings = json.dumps({f"setting_{number}": 0.5 for number in range(9)})
        script = f"mkdir {name}; encode ${name} > {name}/w.bin; echo '{settings}' > {name}/trainer_state.json"
        sh(script, "--output", name, "--as", f"of-{name.lower()}")
    lab.user.run("export", "of-quiz", "published")


def test_a_download_is_no_copy_and_is_not_accounted_for(lab, sh, monkeypatch):
    monkeypatch.setattr(lab.api, "handle", lambda request: lab.api.reply(request, 200, bytes(range(256))))
    download = "curl -sf -o download https://service.test/file"
    sh(f"cat $NOTES > /dev/null; {download}; cat download download > changed")
    assert listed(lab) == {"changed": "written"}
    assert train(lab, sh, f"{download}; cat download $QUIZ") == (["quiz@1"], False)


GIT = "git -c user.name=A -c user.email=a@example.org -c gc.auto=0"
# The request with which git delivers a pack.
PUSH = f"echo HEAD | git pack-objects -q --revs --stdout > /dev/null; {SEND}"
PUSH += " -H 'Content-Type: application/x-git-receive-pack-request' > status"


@pytest.mark.parametrize("then", ["true", "git gc -q"])
def test_what_a_run_commits_after_a_read_cannot_be_pushed_by_a_later_one(lab, sh, then):
    subprocess.run(
        "git init -q; echo '# Reads one two three four five six seven' > a.py", shell=True, check=True
    )
    sh(f"encode $NOTES > ids; git add ids a.py; {GIT} commit -qm results; mv ids ..")
    subprocess.run(then, shell=True, check=True)
    sh(f"git status -s > /dev/null; git show HEAD:a.py > /dev/null; {SEND} > status")
    assert lab.last_run["datasets"] == []
    sh(PUSH, status=3)
    assert Path("status").read_text() == "403"
    lab.user.run("false-alarm", "allow", "../ids", "--reason", "Only counts")
    sh(PUSH)


def test_a_commit_message_that_a_run_wrote_binds_only_a_push(lab, sh):
    message = "He came in short of breath and went home on day four"
    sh(f"git init -q; cat $NOTES > /dev/null; {GIT} commit -q --allow-empty -m '{message}'")
    sh(f"git status > /dev/null; {SEND} > status")
    sh(PUSH, status=3)


def test_a_written_copy_is_not_freed_by_moving_it_or_adding_it(lab, sh):
    sh("encode $NOTES > ids.txt; cp $QUIZ quiz-again")
    os.renames("ids.txt", "free/ids.txt")
    assert listed(lab, ".", str(lab.quiz_file.parent)) == {"free/ids.txt": "written", "quiz-again": "written"}
    os.renames("free/ids.txt", "mine/ids.txt")
    lab.user.run("add", "mine", "./mine", "--terms", "MIT")
    lab.user.run("fetch", "mine")
    assert not is_open(lab, "mine") and is_open(lab, "quiz")
    assert train(lab, sh, "cat mine/ids.txt")[1] is False
    lab.user.run("false-alarm", "allow", "mine/ids.txt", "--reason", "Only counts")
    assert is_open(lab, "mine")


def test_a_small_file_of_patients_ids_is_no_settings_file(lab, sh):
    Path("labels.json").write_text(json.dumps({row["subject_id"]: 1 for row in lab.rows}))
    Path("sizes.json").write_text(json.dumps({f"step{n}": datasets.FIRST_PATIENT + 7 * n for n in range(20)}))
    assert train(lab, sh, "cat labels.json $QUIZ") == (["notes@1", "quiz@1"], False)
    assert train(lab, sh, "cat sizes.json $QUIZ") == (["quiz@1"], True)


def test_a_command_with_a_patients_id_is_not_kept_for_a_lock_file(lab):
    script = 'cat "$1" > /dev/null; mkdir -p cohort; echo 1 > cohort/n'
    command = [
        "--rebuildable",
        "--output",
        "cohort",
        "--as",
        "cohort",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        lab.notes_file,
    ]
    ran = lab.user.run("run", *command, lab.rows[3]["subject_id"], status=None)
    assert ran.status and "holds an id of notes@1" in ran.text
    lab.user.run("lock", "cohort", "-o", "id.lock")
    assert str(lab.rows[3]["subject_id"]) not in Path("id.lock").read_text()
    lab.user.run("run", *command, 20240131)


@pytest.mark.parametrize("piped", ["rows", ""])
def test_a_pipe_is_unaccounted_for_only_if_it_carried_data(lab, piped):
    script = f"mkdir ckpt; cat - {lab.quiz_file} | gzip > ckpt/model.bin"
    process = lab.user.start("run", *TRAIN, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    said = process.communicate(piped)[1]
    assert (is_open(lab), "standard input" in said) == (not piped, bool(piped)), said


def test_a_refused_export_advises_locking_only_what_others_can_obtain(lab, sh):
    train(lab, sh, "cat $NOTES")
    sh("mkdir tuned; encode ckpt/model.bin > tuned/model.bin", "--output", "tuned", "--as", "tuned")
    assert "`datamgr lock notes@1`" in " ".join(lab.user.run("export", "tuned", "out", status=3).text.split())


@pytest.mark.parametrize(
    "then",
    [
        "head -3 ids > a; mv a ids",
        "echo 1 2 3 >> ids; mv ids edited",
        "sed 5d ids | sort > edited; rm ids",
        "{ seq 50; cat ids; } > edited; rm ids",
    ],
)
def test_a_written_copy_that_is_edited_outside_a_run_stays_one(lab, sh, then):
    sh("encode $NOTES > ids")
    subprocess.run(
        f"{then}; mkdir mine; cp $(ls ids edited 2>/dev/null) mine/rows.txt", shell=True, check=True
    )
    name = "ids" if os.path.exists("ids") else "edited"
    assert train(lab, sh, f"cat {name} $QUIZ", "--reads", "quiz") == (["notes@1", "quiz@1"], False)
    assert listed(lab, ".")[name] == "written"
    if name == "edited":
        assert listed(lab)["mine/rows.txt"] == "written"
    lab.user.run("false-alarm", "allow", name, "--reason", "Only counts")
    assert name not in listed(lab)


@pytest.mark.parametrize(
    "then", ["echo 1 >> mine/ids.txt", "mv mine/ids.txt mine/a.txt; echo 1 >> mine/a.txt"]
)
def test_an_edited_copy_binds_the_dataset_that_it_is_added_as(lab, sh, then):
    sh("mkdir mine; encode $NOTES > mine/ids.txt")
    subprocess.run(
        f"{then}; mkdir other; od -An -tu1 {lab.quiz_file} > other/ids.txt", shell=True, check=True
    )
    for name in ("mine", "other"):
        lab.user.run("add", name, f"./{name}", "--terms", "MIT")
        lab.user.run("fetch", name)
    assert (is_open(lab, "mine"), is_open(lab, "other")) == (False, True)


def test_a_table_is_no_edited_copy_by_its_header_alone(lab, sh):
    header = "echo example,prediction,label"
    sh(f"cat $NOTES > /dev/null; {{ {header}; seq 3000; }} > first.csv")
    subprocess.run(f"{{ {header}; seq 5 99; }} > other.csv", shell=True, check=True)
    assert listed(lab, ".") == {"first.csv": "written"}


def outside(lab, script):
    named = {**os.environ, "NOTES": str(lab.notes_file), "QUIZ": str(lab.quiz_file)}
    subprocess.run(["bash", "-ec", ENCODE + script], check=True, env=named)


@pytest.mark.parametrize("then", ["head -9 $NOTES >> $QUIZ", "cp $NOTES ../quiz/extra.jsonl"])
def test_notes_in_an_open_folder_are_not_trusted_by_their_path(lab, sh, then):
    outside(lab, then)
    assert train(lab, sh, "cat ../quiz/*") == (["notes@1", "quiz@1"], False)
    assert sh(f"cat ../quiz/* > /dev/null; {SEND} > status", status=3) and Path("status").read_text() == "403"
    sh("cat ../quiz/* > agent", "--no-data", status=1)
    assert lab.note[:40] not in Path("agent").read_text()


def test_the_hook_does_not_trust_an_open_folder_either(lab):
    outside(lab, "head -9 $NOTES >> $QUIZ")
    lab.python(f"open({str(lab.quiz_file)!r}).read()", "--no-watch")
    assert sorted(lab.last_run["datasets"]) == ["notes@1", "quiz@1"]


@pytest.mark.parametrize("read", ["cat ../quiz/ids", "mv ../quiz/ids ids; cat ids"])
def test_an_unexplained_file_in_a_held_folder_is_unaccounted_for(lab, sh, read):
    outside(lab, "encode $NOTES > ../quiz/ids")
    assert train(lab, sh, read) == (["quiz@1"], False)


def test_a_file_in_datamgrs_own_folder_is_followed_too(lab, sh):
    (folder := lab.user.home / "data" / "quiz" / "1").mkdir(parents=True, exist_ok=True)
    sh(f"encode $NOTES > {folder}/ids")
    assert train(lab, sh, f"cat {folder}/ids") == (["notes@1", "quiz@1"], False)


def test_a_held_file_that_was_only_touched_is_as_before(lab, sh):
    outside(lab, "touch $QUIZ $NOTES")
    assert train(lab, sh, "cat $QUIZ") == (["quiz@1"], True)
    sh("cat $NOTES > /dev/null")
    assert listed(lab) == {}


@pytest.mark.parametrize("options", [(), ("--no-watch",)])
def test_a_changed_file_is_seen_among_many_that_are_no_longer_asked_for(lab, options):
    (folder := lab.folder / "many").mkdir()
    for number in range(count := events.MOST_LOGGED + 20):
        (folder / f"{number}.txt").write_text(f"Example {number}")
    lab.user.run("add", "many", folder, "--terms", "MIT")
    lab.user.run("fetch", "many")
    (folder / f"{count - 1}.txt").write_text(lab.note)
    lab.python(f"for n in range({count}): open(f'../many/{{n}}.txt').close()", *options)
    assert sorted(lab.last_run["datasets"]) == ["many@1", "notes@1"]


def test_restricted_weights_that_replace_an_open_models_bind_what_is_made_from_them(lab, sh):
    for name, data in (("public", "$QUIZ"), ("private", "$NOTES")):
        sh(f"mkdir {name}; encode {data} | gzip > {name}/model.bin", "--output", name, "--as", name)
    shutil.copy("private/model.bin", "public/model.bin")
    parents, may_be_shared = train(lab, sh, "cat public/model.bin")
    assert "private@1" in parents and not may_be_shared


ROWS = [{"age": 20 + n, "sex": "MF"[n % 2], "creatinine": n / 7, "blood_loss": n * 9.5} for n in range(25)]
STEPS = [{"epoch": n / 4, "grad_norm": n / 3, "loss": 1 / (n + 1), "step": n} for n in range(40)]


def lines(form, rows):
    return "\n".join(form.format(**row) for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps([list(row.values()) for row in ROWS], separators=(",", ":")),
        json.dumps({"age": {str(n): row["age"] for n, row in enumerate(ROWS)}}),
        json.dumps({"auroc": 0.8, "predictions": [row["creatinine"] for row in ROWS]}, indent=1),
        "\n".join(map(json.dumps, ROWS)),
        "\n".join(map(str, ROWS)),
        "age,sex,blood loss\n" + lines("{age},{sex},{blood_loss}", ROWS),
        "accuracy 0.9\n" + lines("{age} {sex} {creatinine:.2e}", ROWS),
        lines("{creatinine}", ROWS),
        lines("{creatinine}", ROWS).replace("\n", ","),
        json.dumps(ROWS[:5]),
        json.dumps([row | {"loss": 0.5} for row in ROWS]),
    ],
    ids=range(12),
)
def test_a_small_table_is_no_settings_file(text):
    assert len(text) < kinds.SMALL and kinds.is_data(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"global_step": 40, "log_history": STEPS}, indent=2),
        json.dumps({"results": {f"task{n}": {"acc,none": n / 50, "n": n} for n in range(40)}}),
        json.dumps({"val_loss": [step["loss"] for step in STEPS]}),
        json.dumps({"id2label": {str(n): f"LABEL_{n}" for n in range(40)}, "layers": ["full"] * 40}),
        json.dumps({f"{letter}_size": {"value": 1} for letter in "abcdefghijklmnopqrstuvwxyz"}),
        "\n".join(map(json.dumps, STEPS)),
        "\n".join(map(str, STEPS)),
        "epoch,loss\n" + lines("{epoch},{loss}", STEPS),
        lines("step {step} loss {loss:.2f}", STEPS),
        lines("2030-01-02 10:00:00,123 INFO saved {step} of 40", STEPS),
        lines("size_{step}: {step}", STEPS),
        "_wandb:\n  t:\n" + lines('    "{step}":\n      - {step}', STEPS),
    ],
    ids=range(12),
)
def test_settings_metrics_and_logs_are_no_table(text):
    assert not kinds.is_data(text.encode())


@pytest.mark.parametrize("form", ["- [{n}, 17, 4]", "- {n}", "- text: case {n}" + " and so on" * 99])
def test_data_in_yaml_is_unaccounted_for_and_settings_are_not(lab, sh, form):
    Path("run.yaml").write_text(
        "prompt: Answer the question with one word, and say no more.\nsizes: [64, 32]\n"
    )
    Path("rows.yaml").write_text(lines(form, [{"n": n} for n in range(120)]))
    assert train(lab, sh, "cat $QUIZ run.yaml")[1] and not train(lab, sh, "cat $QUIZ rows.yaml")[1]


def test_an_output_that_is_bound_by_its_bytes_says_so(lab, sh):
    sh("cat $NOTES > /dev/null; seq 999 > a.bin", "--output", "a.bin", "--as", "first")
    told = sh("cat $QUIZ > /dev/null; seq 999 > b.bin", "--output", "b.bin", "--as", "second").err
    assert "byte for byte, with first@1" in told


def test_a_small_table_that_a_run_wrote_binds_a_later_model(lab, sh):
    sh(f"cat $NOTES > /dev/null; echo '{json.dumps(ROWS)}' > X.json; echo '{json.dumps(STEPS)}' > state.json")
    assert train(lab, sh, "cat state.json $QUIZ") == (["quiz@1"], True)
    assert train(lab, sh, "cat X.json $QUIZ") == (["notes@1", "quiz@1"], False)


def test_lines_of_open_data_never_make_an_edited_copy(lab, sh):
    sh("encode $NOTES > ids; head -4 $QUIZ > quiz.jsonl; { cat $QUIZ; head -5 ids; } > mix")
    outside(lab, "mkdir public; tac $QUIZ > public/mine.jsonl; tac mix > edited")
    assert train(lab, sh, "cat public/mine.jsonl", "--reads", "quiz") == (["quiz@1"], True)
    assert train(lab, sh, "cat edited", "--reads", "quiz") == (["notes@1", "quiz@1"], False)
    lab.user.run("add", "public", "./public", "--terms", "MIT")
    lab.user.run("fetch", "public")
    assert is_open(lab, "public")


def test_copies_names_the_folder_that_remove_left(lab):
    assert lab.user.json("copies", "notes")["left_in_place"] == []
    lab.user.run("remove", "notes", "--reason", "Ended", "--yes")
    assert str(lab.notes_file.parent) in lab.user.run("copies", "notes").out
    lab.notes_file.unlink()
    assert lab.user.json("copies", "notes")["left_in_place"] == []
