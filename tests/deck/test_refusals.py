"""A deck that is wrong is refused before it runs, with its line and the cause."""

import pytest

from motifdeck_deck import Error, ParsedDeck, Scale

LONG = "[LOOP] 1e9\n[MOTIF] barrier\n[END]\n"
DOUBLING = "[PARAMS] a0=rank " + " ".join(f"a{n + 1}=a{n}+a{n}" for n in range(60))

CASES = [
    ("[MOTIF] barrier\n[MOTIF] alreduce", 2, "did you mean 'allreduce'"),
    ("[MOTIF] allreduce byts=8", 1, "did you mean 'bytes'"),
    ("[MOTIF] allreduce type=flaot32", 1, "did you mean 'float32'"),
    ("[MOTIF] allreduce bytes=8 bytes=9", 1, "twice"),
    ("[MOTIF] allreduce bytes=", 1, "has no value"),
    ("[MOTIF] allreduce bytes=8 16", 1, "cannot make sense of '16'"),
    ("[MOTIF] allreduce bytes=8k", 1, "not a unit"),
    ("[MOTIF] allreduce bytes=1,024", 1, "is a list"),
    ("[MOTIF] allreduce bytes=(8", 1, "')' is missing"),
    ("[MOTIF] AllReduce -q 3", 1, "has no '-q'"),
    ('[MOTIF] MPIIO -f "my file"', 1, "stray quotation mark"),
    ("[MOTIF] send to=1", 1, "write [OP]"),
    ("[OP] gatherv root=none", 1, "only an inter-communicator"),
    (
        "[OP] comm_group new=1 members=0\n[OP] win_create comm=1 new=0 on=0\n[OP] lock window=0 on=0\n"
        "[OP] put window=0 to=1 on=0",
        4,
        "does not share its window",
    ),
    ("[LOPP] 3", 1, "did you mean 'LOOP'"),
    ("\n[LOOP] 3\n[MOTIF] barrier", 2, "no [END]"),
    ("[MOTIF] barrier\n[END]", 2, "no block is open"),
    ("[LOOP] 3\n[ELSE]\n[END]", 2, "[ELSE] comes once"),
    ("[EVERY] 3\n[END]", 1, "no [LOOP]"),
    ("[IF] rank=0\n[END]", 1, "write =="),
    ("barrier", 1, "expected a tag"),
    ("[DECK] 3", 1, "upgrade motifdeck"),
    ("[PARAMS] steps=3\n[IF] 0\n[LOOP] stepz\n[END]\n[END]", 3, "did you mean 'steps'"),
    ("[PARAMS] a=b b=1\n[MOTIF] barrier", 1, "before it is set"),
    ("[PARAMS] rank=1\n[MOTIF] barrier", 1, "is taken"),
    ("[JOB_NAME] a\n[JOB_NAME] A", 2, "already a job"),
    ("[TABLE] t 0: 1\n  1: 2x", 2, "not a unit"),
    ("[TABLE] t 0: 1 0: 2", 1, "two rows for rank 0"),
    ("[MOTIF] compute time=t\n[TABLE] t 0: 1 2", 1, "no row for rank 1"),
    ("[RANKS] 3\n[MOTIF] barrier", 1, "exactly 3 ranks, not 2"),
    ("[MOTIF] bcast bytes=-8", 1, "bytes is -8"),
    ("[MOTIF] bcast bytes=2^64", 1, "must be from 0 to"),
    ("[MOTIF] bcast bytes=0/0", 1, "not a number"),
    ("[MOTIF] bcast bytes=16-8*i iterations=4", 1, "bytes is -8"),
    ("[MOTIF] bcast root=2", 1, "root is 2"),
    ("[MOTIF] barrier grid=2,2 along=0", 1, "2x2 grid does not fit"),
    ("[MOTIF] barrier comm=4", 1, "has no comm 4"),
    ("[OP] irecv from=1-rank request=1 iterations=2", 1, "still in flight"),
    ("[OP] send to=1 on=0", 1, "has no partner"),
    ("[OP] send to=1 on=0 tag=1\n[OP] recv from=0 on=1", 2, "has no partner"),
    ("[OP] send to=1 on=0 bytes=8\n[OP] recv from=0 on=1 bytes=4", 2, "sends 8 on line 1"),
    ("[OP] recv from=1-rank\n[OP] send to=1-rank", 1, "wait for each other"),
    ("[MOTIF] barrier on=0\n[MOTIF] allreduce on=1", 2, "differs in kind, root or size"),
    ("[MOTIF] bcast bytes=8+rank", 1, "differs in kind, root or size"),
    ("[OP] comm_split new=1 members=0-1 on=0\n[OP] comm_split new=1 members=1 on=1", 1, "do not agree"),
    ("[OP] win_create new=0 bytes=8\n[OP] put window=0 to=0 bytes=8", 2, "outside the epoch"),
    # Too far in for a dry run to reach.
    (LONG + "[OP] send to=1 on=0", 4, "sends 1 messages with tag 0 to rank 1, which receives 0"),
    (LONG + "[MOTIF] barrier on=1", 4, "rank 1 joins 1000000001"),
    ("[LOOP] 1e9\n[MOTIF] barrier\n[EVERY] 1e8\n[MOTIF] bcast bytes=-1\n[END]\n[END]", 4, "bytes is -1"),
    # Limits.
    ("[LOOP] 1\n" * 65, 65, "at most 64 deep"),
    ("[MOTIF] compute time=" + "(" * 300 + "1" + ")" * 300, 1, "at most 200 deep"),
    (DOUBLING + "\n[MOTIF] barrier", 1, "at most 100000 terms"),
]


@pytest.mark.parametrize(("text", "line", "cause"), CASES, ids=[cause for _, _, cause in CASES])
def test_refused(text, line, cause):
    with pytest.raises(Error) as refusal:
        ParsedDeck(text, "my.deck").expand(2)
    assert str(refusal.value).startswith(f"my.deck:{line}: ")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"# only this\n", "is empty"),
        (b"\x7fELF\0", "binary"),
        ("[DECK]".encode("utf-16"), "UTF-16"),
    ],
)
def test_not_a_deck(content, cause):
    with pytest.raises(Error, match=cause):
        ParsedDeck(content)


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.deck").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(Error, match="larger than a deck may be"):
        ParsedDeck.read(tmp_path / "huge.deck")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": {"stpes": 1}}, "did you mean 'steps'"),
        ({"params": {"steps": "1+"}}, "--set steps: the value ends too soon"),
        ({"scales": [Scale("slove")]}, "did you mean 'solve'"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(Error, match=cause):
        ParsedDeck("[PARAMS] steps=1\n[PHASE] solve\n[END]").expand(2, **options)


@pytest.mark.parametrize(
    "text",
    [
        # Works wherever MPI buffers it.
        "[OP] send to=1-rank bytes=8\n[OP] recv from=1-rank bytes=8",
        # The bad peer is under a condition that never holds.
        "[LOOP] 3\n[OP] send to=rank+5 if=i>5\n[MOTIF] barrier\n[END]",
        "[LOOP] 1e15\n[MOTIF] barrier if=i<0\n[END]\n[MOTIF] barrier",
    ],
)
def test_accepted(text):
    assert ParsedDeck(text).expand(2).ranks == 2
