"""`bundle`: what goes in, what stays out, and what rounding does. test_hand_off.py builds and runs one."""

import json
import re
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motifdeck import Error, open_run
from motifdeck.bundling.make import make_bundle
from motifdeck.bundling.rounding import round_expression, round_number
from motifdeck.notes import own_notes
from motifdeck_deck import ParsedDeck
from summary.summary_support import FITTED, RING, saved
from support import ROOT, expand, motifdeck, refused, replay

EDITED = """
# Secret: the reactor model
[PARAMS] SecretCells=100 secret_unused=424242 secret_a,secret_b=grid(ranks,2)
[JOB_NAME] Secret-Solver.2
[RANKS] 4
[NOTE] ranks_per_node=4 secret_note=1
[TABLE] secret_sizes *: 8 16 1000
[TABLE] secret_spare *: 424242
[PHASE] secret-phase
  [LOOP] 3 index=Secret_K
    [MOTIF] halo2d grid=secret_a,SECRET_B bytes=8*secretcells+secret_k name=secret.halo calls=irecv,isend,wait
    [MOTIF] allreduce bytes=secret_sizes*8 gap=1.5e1 us   # secret
  [END]
[END]
[MOTIF] write path="secret dir/out.dat" api=hdf5 layout=shared bytes=1KiB
[MOTIF] MPIIO -s 1000 -f secret.dat -n MPI_File_write_all
"""


def deck_of(bundle):
    return bundle.files["workload.deck"].decode()


def test_no_word_of_the_author_is_left_and_the_key_gives_them_back(tmp_path):
    bundle = make_bundle(saved(tmp_path, EDITED, "secret.deck"))
    assert not [name for name, data in bundle.files.items() if re.search(rb"(?i)secret|424242", data)]
    assert {
        bundle.key["names"][new] for new in ("job1", "param1", "table1", "index1", "phase1", "label1", "file2")
    } == {
        "Secret-Solver.2",
        "secretcells",
        "secret_sizes",
        "secret_k",
        "secret-phase",
        "secret.halo",
        "secret.dat",
    }
    lines = deck_of(bundle).splitlines()
    assert bundle.key["lines"][1 + next(k for k, line in enumerate(lines) if "allreduce" in line)] == 12
    sheet = bundle.files["DISCLOSURE.txt"].decode().partition("EVERY WORD")[2]
    assert set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", deck_of(bundle))) - {"us"} <= set(re.findall(r"\w+", sheet))


def test_renaming_keeps_every_event_and_hdf5_is_kept_on_request(tmp_path):
    def events(text):
        return [[event | {"file": 0} for event in rank] for rank in expand(text, 4)]

    deck = saved(tmp_path, EDITED)
    assert events(deck_of(make_bundle(deck))) == events(EDITED.replace("hdf5", "mpiio"))
    kept = make_bundle(deck, keep_hdf5=True)
    assert events(deck_of(kept)) == events(EDITED)
    assert b"HDF5_LIBS" in kept.files["README.md"]


@pytest.mark.parametrize("deck", sorted((ROOT / "examples").rglob("*.deck")), ids=lambda path: path.name)
def test_the_examples_can_be_bundled(deck):
    if re.search(r"(?i)\] plugin", deck.read_text()):
        with pytest.raises(Error, match="cannot carry a plugin"):
            make_bundle(deck)
    else:
        assert "#" not in deck_of(make_bundle(deck))


@pytest.mark.parametrize("words", ["calls=secret", "bytes=if(1,8,secret)", "bytes=0&&secret(1)", "memory=secret"])
def test_a_word_on_a_line_that_never_runs_is_refused(tmp_path, words):
    with pytest.raises(Error, match=r"given\.deck:2:.*secret"):
        make_bundle(saved(tmp_path, f"[ON] 99\n[MOTIF] halo2d {words}\n[END]"))


PROCEDURES = """
[RANKS] 4
[PARAMS] secret_cells=1237
[PROC] secret_spare secret_a=424242
  [MOTIF] allreduce bytes=secret_a
[END]
[PROC] secret_shift secret_a=1 secret_b=1071
  [OP] sendrecv to=(rank+secret_a)%ranks from=(rank-secret_a)%ranks bytes=secret_b
[END]
[PROC] Secret_Step secret_a=8
  [LOOP] 2 index=i
    [CALL] secret_shift secret_a=101 secret_b=secret_a+i
  [END]
  [CALL] secret_shift
[END]
[CALL] secret_step SECRET_A=8*secret_cells iterations=3 if=rank>=0
[CALL] secret_step secret_a=1311
"""


def test_procedures_and_their_arguments_are_renamed(tmp_path):
    bundle = make_bundle(saved(tmp_path, PROCEDURES))
    assert not re.search("(?i)secret|424242", deck_of(bundle))
    assert expand(deck_of(bundle), 4) == expand(PROCEDURES, 4)
    assert [bundle.key["names"][new] for new in ("proc2", "arg2")] == ["secret_step", "secret_b"]


def test_an_argument_is_rounded_as_its_own_procedure_uses_it(tmp_path):
    sent = deck_of(make_bundle(saved(tmp_path, PROCEDURES), rounding=0.1))
    assert not re.search("1237|1071|1311", sent) and "arg1=101 " in sent
    assert {event["bytes"] for event in expand(sent, 4)[0]} == {10240, 10241, 1024, 1280, 1281}


def test_what_a_fitted_deck_says_of_itself_reaches_the_vendor(tmp_path):
    bundle = make_bundle(saved(tmp_path, FITTED.replace("width", "secret")), 64)
    sent = ParsedDeck(deck_of(bundle))
    assert sent.trust(64) == ParsedDeck(FITTED).trust(64)
    job = sent.model().jobs[0]
    assert (job.memory, job.fit["needs"], job.fit["bytes"]) == ("device", "square", "4004000,12012000,24024000")
    kept = "ranks_per_gpu=2 nccl_traffic=1 mapped_bytes=1237 mpi_iallreduce=3 other_calls=2"
    assert job.notes == dict(note.split("=") for note in kept.split())
    readme, sheet = (bundle.files[name].decode() for name in ("README.md", "DISCLOSURE.txt"))
    for text in (readme, sheet):
        assert "runs of 4, 9, 16 ranks" in text and "off by 6.0%" in text and "keeps its share" in text
        assert "do not decide which axis" in text and "secret" not in text
    assert "must be a square" in readme and "NCCL" in readme and "device memory" in readme
    assert re.search(r"Buffers +device: [\d,]+ calls", sheet) and "2 ranks on each" in sheet


def test_the_totals_of_fitted_runs_are_rounded_with_the_rest(tmp_path):
    sent = deck_of(make_bundle(saved(tmp_path, FITTED), 64, rounding=0.1))
    assert not re.search("4004000|12012000|1237|1001", sent)
    assert ParsedDeck(sent).trust(64) == ParsedDeck(FITTED).trust(64)


def test_every_note_that_motifdeck_writes_is_known_as_its_own():
    sources = [path for folder in ("converter/importers", "motif-extract") for path in (ROOT / folder).rglob("*.?pp")]
    written = {name for path in sources for name in re.findall(r'omit(?:ted)?[(\[]"(\w+)"', path.read_text())}
    assert "unmatched_calls" in written
    assert not written - own_notes(written), "add these to CONVERSION_NOTES, or `bundle` drops them"


def test_the_archive_is_reproducible_and_has_no_owner_time_or_name(tmp_path):
    first, second = tmp_path / "first.tar.gz", tmp_path / "second.tgz"
    said = motifdeck("bundle", saved(tmp_path, EDITED), "-o", first).stdout
    assert "WHAT THE DECK REVEALS" in said and "HDF5 became MPI-IO" in said
    motifdeck(
        "bundle", saved(tmp_path, re.sub("(?i)secret", "other", EDITED), "other.deck"), "-o", second, env={"TZ": "X-9"}
    )
    assert first.read_bytes()[3:8] == bytes(5)
    assert first.read_bytes() == second.read_bytes()
    with tarfile.open(first) as archive:
        assert {(m.uid, m.gid, m.uname, m.gname, m.mtime, m.mode) for m in archive} == {(0, 0, "", "", 0, 0o644)}
        assert archive.extractfile("motifdeck-bundle/LICENSE").read() == (ROOT / "LICENSE").read_bytes()
        assert b"#SBATCH --ntasks=4" in archive.extractfile("motifdeck-bundle/README.md").read()
    key = tmp_path / "first.private-key.json"
    assert json.loads(key.read_text())["bundled_deck_sha256"] == open_run(first).facts["deck_sha256"]
    assert key.stat().st_mode & 0o077 == 0
    first.unlink()
    assert "--force" in refused("bundle", tmp_path / "given.deck", "-o", first)
    assert not first.exists()
    second.write_bytes(second.read_bytes()[:5000])
    with pytest.raises(Error, match="damaged"):
        open_run(second)


@given(st.integers(0, 2**40), st.integers(1, 12))
def test_a_rounded_number_is_near_in_order_and_still_whole_elements(elements, bits):
    rounded = round_number(8 * elements, bits)
    assert abs(rounded - 8 * elements) <= 8 * elements / 2**bits
    assert rounded % 8 == 0 and rounded <= round_number(8 * elements + 1, bits)


def test_only_amounts_are_rounded_in_a_formula():
    formula = "if(i<101,1001,pick(i%37,max(99,k^37)))+1.1us*(rank==99)"
    assert round_expression(formula, 4) == "if(i<101,1024,pick(i%37,max(96,k^37)))+1152*(rank==99)"


def test_rounding_hides_the_digits_states_its_cost_and_still_replays(tmp_path):
    more = """
        [TABLE] drift *: 1237*20 1311*33
        [MOTIF] ring bytes=drift iterations=53
        [OP] win_create new=0 bytes=2170
        [OP] fence window=0
        [OP] put window=0 to=1-rank offset=1090 bytes=1080
        [OP] fence window=0
        [OP] win_free window=0
        [MOTIF] write bytes=1070 segments=3 file=9
        [MOTIF] read bytes=1070 segments=3 file=9
    """
    text = "[RANKS] 2\n" + RING.replace("n=1000 steps=50", "n=1237 steps=53").replace("20us", "12371ns") + more
    said = motifdeck("bundle", saved(tmp_path, text), "-o", tmp_path / "b.tar.gz", "--round", "10%").stdout
    assert "up to 6.25%" in said and re.search(r"What rounding costs.*Messages +212 +208 +-1\.89%", said, re.DOTALL)
    with tarfile.open(tmp_path / "b.tar.gz") as archive:
        sent, sheet = (archive.extractfile(f"motifdeck-bundle/{n}").read() for n in ("workload.deck", "DISCLOSURE.txt"))
    assert not re.search(rb"\b(1237|1311|53|12371|1070|212)\b", sent + sheet)
    assert b"*: 1280*52" in sent
    replay(saved(tmp_path, sent.decode(), "sent.deck"), 2, "--io-dir", tmp_path, "--verify")


@pytest.mark.parametrize("count", [101, 110_001])
def test_counts_that_must_match_stay_exact_and_the_sheet_says_so(tmp_path, count):
    text = f"""
        [RANKS] 4
        [OP] recv from=1+i%3 bytes=1001 on=0 iterations={3 * count}
        [OP] send to=0 bytes=1001 on=1-3 iterations={count}
    """
    bundle = make_bundle(saved(tmp_path, text), rounding=0.1)
    assert f"iterations={3 * count}" in deck_of(bundle) and "1001" not in deck_of(bundle)
    assert f"value {count} (counts)" in bundle.files["DISCLOSURE.txt"].decode()
