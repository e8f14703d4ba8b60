import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motifdeck import Error, open_run
from motifdeck.build import every, job, loop, mix, motif, on, op, phase, read_jobs, read_mapping, save, when
from motifdeck_deck import Deck, ParsedDeck, parse_ranks
from support import ROOT, counted, expand, motifdeck, refused, replay

RING = "[JOB_NAME] ring\n[LOOP] 3\n  [OP] sendrecv to=(rank+1)%ranks from=(rank-1)%ranks bytes=100\n[END]\n"
PAIR = "[RANKS] 2\n[TABLE] t 0>1: 5 6\n[LOOP] 2\n[OP] send to=1 bytes=t on=0\n[OP] recv from=0 bytes=t on=1\n[END]\n"


def adapting(name, **options):
    return job(name, motif("allreduce", bytes=8), **options)


def nodes_of(deck):
    return {each.name: parse_ranks(each.nodes) for each in ParsedDeck(deck.text()).model().jobs}


@pytest.fixture
def decks(tmp_path):
    (tmp_path / "ring.deck").write_text(RING)
    (tmp_path / "pair.deck").write_text(PAIR)
    return tmp_path


def test_linear_and_interleaved():
    jobs = [adapting("a"), adapting("b"), adapting("c", ranks=2)]
    assert nodes_of(mix(jobs, 9)) == {"a": [0, 1, 2, 3], "b": [4, 5, 6], "c": [7, 8]}
    assert nodes_of(mix(jobs, [1, 2, 3, 10, 11, 12], placement="interleaved")) == {
        "a": [1, 10],
        "b": [2, 11],
        "c": [3, 12],
    }
    uneven = [adapting("big", ranks=6), adapting("small", ranks=2)]
    assert nodes_of(mix(uneven, placement="interleaved")) == {"big": [0, 2, 3, 4, 6, 7], "small": [1, 5]}


def test_random_placement_follows_its_seed():
    jobs = [adapting("a", ranks=10), adapting("b", ranks=20)]
    first, again, other = (nodes_of(mix(jobs, 64, placement="random", seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert len({*first["a"], *first["b"]}) == 30
    assert 30 <= max(first["a"] + first["b"]) < 64


def test_sizes_follow_the_ranks_per_node():
    deck = mix([adapting("five", ranks=5), adapting("listed", nodes="8-10"), adapting("rest")], 7, ranks_per_node=4)
    assert nodes_of(deck) == {"five": [0, 1], "listed": [2, 3, 4], "rest": [5, 6]}
    assert [(each.ranks, each.ranks_per_node) for each in deck.jobs] == [(5, 4), (0, 4), (0, 4)]


def test_names_are_made_distinct():
    jobs = [adapting(name, ranks=1) for name in ("cg", "CG", "cg_2", "job1", "job1")]
    assert list(nodes_of(mix(jobs))) == ["cg", "CG_3", "cg_2", "job4", "job5"]


def test_a_mapping_file_as_people_save_it(tmp_path):
    (tmp_path / "map").write_bytes(b"\xef\xbb\xbf# racks\r\n\r\nB:\t0, 2  # near\r\n  a 7 4 - 5\r\n")
    deck = mix([adapting("A"), adapting("b")], placement=read_mapping(tmp_path / "map"))
    assert nodes_of(deck) == {"A": [7, 4, 5], "b": [0, 2]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 0-1\nb 1-2", "map:2: node 1 of 'b' already belongs to 'a'"),
        ("a 0\nb 1\nA 2", "map:3: 'a' already has a line"),
        ("a 0\nb", "map:2: a line is a job's name and its nodes"),
        ("a zero", "map:1: "),
        ("a 0", "no nodes to 'b'"),
        ("a 0\nb 1\nc 2", "names 'c', but the jobs are a, b"),
        ("a 0\nb 8", "node 8"),
    ],
)
def test_bad_mappings(tmp_path, text, message):
    (tmp_path / "map").write_text(text)
    with pytest.raises(Error, match=message):
        mix([adapting("a"), adapting("b")], 4, placement=read_mapping(tmp_path / "map"))


@settings(max_examples=30)
@given(st.integers(0, 1000), st.integers(30, 200))
def test_a_random_mix_fills_the_machine(seed, nodes):
    # The grid can take only an even number of ranks.
    even = job("even", motif("halo2d", grid=[2, "ranks//2"], bytes=8))
    jobs = [adapting("any"), even, adapting("noise", ranks=3, congestor=True)]
    deck = mix(jobs, nodes, fill=[4, 7, 10], placement="random", seed=seed)
    placed = nodes_of(deck)
    assert sorted(node for own in placed.values() for node in own) == list(range(nodes))
    allowed = {"any": {4, 7, 10}, "even": {4, 10}, "noise": {3}}
    assert all(len(own) in allowed[name.split("_")[0]] for name, own in placed.items())
    assert allowed.keys() <= placed.keys()
    assert [each.name for each in deck.jobs if each.congestor] == ["noise"]
    assert deck == mix(jobs, nodes, fill=[4, 7, 10], placement="random", seed=seed)


def test_seeds_give_different_mixes_and_sizes_may_leave_nodes_idle():
    sizes = {tuple(map(len, nodes_of(mix([adapting("a")], 67, fill=[4, 8, 16], seed=k)).values())) for k in range(5)}
    assert len(sizes) == 5
    assert {sum(mixed) for mixed in sizes} == {64}


@pytest.mark.parametrize(
    ("jobs", "options", "message"),
    [
        ([adapting("a")], {}, "no size of its own"),
        ([adapting("a", ranks=4), adapting("b")], {"nodes": 4}, "need 5 nodes, and the machine has 4"),
        ([adapting("a", congestor=True)], {"nodes": 4}, "not a congestor"),
        ([adapting("a")], {"nodes": 10**12}, "1 to 16,777,216 nodes"),
        ([adapting("a")], {"nodes": [1, 1]}, "each comes once"),
        ([adapting("a")], {"nodes": 4, "fill": [8]}, "need 8 nodes"),
        ([adapting("a")], {"nodes": 4, "fill": [0]}, "at least 1"),
        ([adapting("a")], {"nodes": 10**6, "fill": [1]}, "more than 100,000 jobs"),
        ([adapting("a")], {"nodes": 4, "placement": "packed"}, "no placement 'packed'"),
        ([adapting("a", ranks=3)], {"placement": {"a": [0, 1]}}, "exactly 3 ranks"),
    ],
)
def test_bad_mixes(jobs, options, message):
    with pytest.raises(Error, match=message):
        mix(jobs, **options)


def test_the_api_builds_what_the_language_says(tmp_path):
    built = job(
        "solver",
        loop(
            "steps",
            op("irecv", from_="(rank - 1) % ranks", bytes="8 * n"),
            op("send", to="(rank+1)%ranks", bytes="8*n"),
            op("wait"),
            every(2, phase("output", motif("allreduce", bytes=8, in_place=True)), at=0, otherwise=[motif("barrier")]),
            on(range(1, 3), when("k > 0", motif("compute", time=1.5e3))),
            index="k",
        ),
        params={"n": 16, "steps": 3},
    )
    written = """[PARAMS] n=16 steps=3
        [LOOP] steps index=k
          [OP] irecv from=(rank-1)%ranks bytes=8*n
          [OP] send to=(rank+1)%ranks bytes=8*n
          [OP] wait
          [EVERY] 2 at=0
            [MOTIF] allreduce bytes=8 in_place=yes
          [ELSE]
            [MOTIF] barrier
          [END]
          [MOTIF] compute time=1500 on=1-2 if=k>0
        [END]"""
    save(built, tmp_path / "a.deck")
    assert expand((tmp_path / "a.deck").read_text(), 3) == expand(written, 3)
    with pytest.raises(Error, match="exists"):
        save(built, tmp_path / "a.deck")
    with pytest.raises(Error, match="allreduce"):
        save(Deck([job("typo", motif("alreduce"))]), tmp_path / "b.deck")
    assert [file.name for file in tmp_path.iterdir()] == ["a.deck"]


@pytest.mark.parametrize("value", ["8\n[MOTIF] barrier", "8 root=1", "8#", ""])
def test_a_value_cannot_add_to_the_deck(value):
    with pytest.raises(Error, match="not a value"):
        motif("bcast", bytes=value)


def test_the_command_and_the_api_give_the_same_deck(decks):
    options = ["--nodes", "0-19,30-39", "--fill", "3,5", "--placement", "Random", "--seed", 5, "--ranks-per-node", 2]
    motifdeck("mix", "ring.deck", "pair.deck", "--congestor", "ring.deck:4", *options, "-o", "out.deck", cwd=decks)
    jobs = [
        *read_jobs(decks / "ring.deck"),
        *read_jobs(decks / "pair.deck"),
        *read_jobs(decks / "ring.deck", 4, congestor=True),
    ]
    built = mix(jobs, [*range(20), *range(30, 40)], fill=[3, 5], placement="random", seed=5, ranks_per_node=2)
    assert (decks / "out.deck").read_text() == built.text()
    assert open_run(decks / "out.deck").ranks == 60


def test_a_mix_replays_on_the_nodes_that_it_names(decks):
    (decks / "map").write_text("ring 4,0,2\njob2 5,1\n")
    said = motifdeck("mix", "ring.deck", "pair.deck", "--map", "map", "-o", "out.deck", cwd=decks).stdout
    assert "Replay with 6 ranks" in said
    replay(decks / "out.deck", 6, "--json", decks / "out.json", count=decks / "counts")
    assert counted(decks / "counts") == {(4, 0): (3, 300), (0, 2): (3, 300), (2, 4): (3, 300), (5, 1): (2, 11)}
    assert [each["name"] for each in json.loads((decks / "out.json").read_text())["jobs"]] == ["ring", "job2"]


def test_the_command_refuses_bad_input_and_writes_nothing(decks):
    (decks / "grid.deck").write_text("# needs six\n[MOTIF] halo2d grid=2,3 bytes=8\n")
    assert "grid.deck:2:" in refused("mix", "grid.deck:5", "-o", "out.deck", cwd=decks)
    assert "none.deck" in refused("mix", "none.deck", "-o", "out.deck", cwd=decks)
    assert "--force" in refused("mix", "ring.deck:2", "-o", "pair.deck", cwd=decks)
    motifdeck("mix", "ring.deck", "--fill", "2", "-o", "out.deck", cwd=decks, status=2)
    assert not (decks / "out.deck").exists()
    assert (decks / "pair.deck").read_text() == PAIR


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec((ROOT / "docs/mixing.md").read_text().split("```python")[1].split("```")[0], {})
    assert [(each.model.name, each.ranks) for each in open_run("study.deck").jobs] == [("solver", 48), ("noise", 16)]


def test_jobs_keep_their_procedures_fit_and_memory(tmp_path):
    text = """[DECK] 2
        [MEMORY] device
        [FIT] checked=4,9 error=0.01*ranks needs=square assumed="weak_scaling"
        [PROC] step n=8
          [MOTIF] allreduce bytes=n
        [END]
        [CALL] step n=16*ranks
    """
    (tmp_path / "fitted.deck").write_text(text)
    # Each of the two has a procedure of the same name.
    motifdeck("mix", "fitted.deck:4", "fitted.deck:9", "-o", "mixed.deck", cwd=tmp_path)
    mixed = ParsedDeck.read(tmp_path / "mixed.deck")
    for index, ranks in enumerate([4, 9]):
        assert mixed.trust(ranks, index) == ParsedDeck(text).trust(ranks)
        (event,) = mixed.expand(ranks, index).events(0)
        assert (event["bytes"], event["memory"]) == (16 * ranks, "device")
    assert "the nearest are 4 and 9" in refused("mix", "fitted.deck:5", "-o", "other.deck", cwd=tmp_path)
