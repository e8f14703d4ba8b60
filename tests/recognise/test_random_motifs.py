"""Random motif decks are expanded and converted, and must come back as motifs with the same traffic."""

from math import prod

from hypothesis import example, given, settings
from hypothesis import strategies as st

from convert.scripted_runs import motifs as motifs_in
from motifdeck import summarise
from motifdeck_deck import ParsedDeck
from motifdeck_extract import convert

POSTED = ["irecv,isend,wait", "irecv+isend,wait", "isend,irecv,wait_recvs,wait_sends", "irecv,send,wait_recv"]
COUNTS_FIRST = "counts+irecv+send+wait"
IN_TURN = ["sendrecv", "irecv+send+wait", "isend+recv+wait", COUNTS_FIRST]
SWEEPING = ["recv,send", "irecv,wait,isend,wait", "recv,isend+wait"]
YES_NO = st.sampled_from(["no", "yes"])


def listed(items):
    return ",".join(map(str, items))


@st.composite
def halos(draw, axes):
    letters = "xyzt"[:axes]
    keys = {"periodic": listed(draw(YES_NO) for _ in letters), "calls": draw(st.sampled_from(POSTED + IN_TURN))}
    faces = [sign + letter for letter in letters for sign in "-+"]
    kind = draw(st.sampled_from(["faces", "shuffled", "one side", "all"][: 1 if axes == 1 else 3 if axes == 4 else 4]))
    if kind == "shuffled":
        keys["neighbors"] = listed(draw(st.permutations(faces)))
    elif kind == "one side":
        keys["neighbors"] = listed(draw(st.sampled_from("-+")) + letter for letter in letters)
    else:
        keys |= {"neighbors": kind, "order": "".join(draw(st.permutations(letters)))}
        keys["first"] = draw(st.sampled_from(["minus", "plus"]))
        if keys["calls"] in POSTED:
            keys["receive"] = draw(st.sampled_from(["opposite", "same"]))
            keys["by_axis"] = draw(YES_NO) if kind == "faces" else "no"
    keys["bytes"] = listed(draw(st.integers(1, 9999)) for _ in range(2**axes - 1))
    return {2: "halo2d", 3: "halo3d"}.get(axes, "stencil"), keys


@st.composite
def sweeps(draw, axes):
    corners = ["+x", "-x"] if axes == 1 else ["+x+y", "-x+y", "+x-y", "-x-y"]
    return f"sweep{axes + 1}d", {
        "directions": listed(draw(st.lists(st.sampled_from(corners), min_size=1, unique=True))),
        "order": "".join(draw(st.permutations("xy"[:axes]))),
        "blocks": draw(st.integers(2, 5)),
        "calls": draw(st.sampled_from(SWEEPING)),
    }


def transposes(axes):
    pairings = st.sampled_from(["shift", "back", "sum", "xor", "tournament"])
    keys = {"along": st.integers(0, axes - 1), "calls": st.sampled_from(POSTED + IN_TURN), "pairing": pairings}
    return st.tuples(st.just("transpose"), st.fixed_dictionaries(keys))


RINGS = st.fixed_dictionaries({"shift": st.sampled_from([1, -1]), "calls": st.sampled_from(IN_TURN)})
INCASTS = st.fixed_dictionaries(
    {"root": st.integers(0, 2), "receive": st.sampled_from(["all", "irecv", "recv"]), "handshake": YES_NO}
)


@st.composite
def decks(draw):
    """A grid, and lines on it. Its axes are long enough for each line to have one description."""
    grid = draw(st.sampled_from([(5,), (7,), (3, 4), (5, 3), (5, 5), (3, 3, 3), (3, 4, 3), (3, 3, 3, 3)]))
    choices = [halos(len(grid)), halos(len(grid)), st.tuples(st.just("ring"), RINGS)]
    choices += [st.tuples(st.just("incast"), INCASTS)]
    choices += [sweeps(len(grid))] if len(grid) < 3 else []
    choices += [transposes(len(grid))] if min(grid) > 4 else []
    return grid, draw(st.lists(st.one_of(choices), min_size=1, max_size=3))


def line(name, keys, grid):
    keys = {**keys, "grid": listed(grid)} if name not in ("ring", "incast") else keys
    return f"[MOTIF] {name} " + " ".join(f"{key}={value}" for key, value in keys.items())


@settings(max_examples=300)
@given(decks())
@example(((5, 5), [("transpose", {"along": 0, "calls": COUNTS_FIRST})]))
@example(((5,), [("transpose", {"pairing": "tournament", "calls": COUNTS_FIRST})]))
@example(((31,), [("transpose", {"calls": COUNTS_FIRST})]))
@example(((81,), [("incast", {"receive": "recv", "handshake": "yes", "root": 1})]))
@example(((3, 4, 3), [("halo3d", {"neighbors": "all", "calls": COUNTS_FIRST})]))
def test_motifs_come_back_as_motifs(deck):
    grid, motifs = deck
    body = "".join(f"{line(name, keys, grid)} gap=5us\n[MOTIF] barrier\n" for name, keys in motifs)
    run = ParsedDeck(f"[LOOP] 3\n{body}[END]").expand(prod(grid))
    conversion = convert(run)
    assert conversion.motif_messages == conversion.messages > 0
    assert conversion.fallbacks == []
    # A sweep has a line for each direction, and a halo in turn may have one for each axis.
    assert len(motifs_in(conversion.text)) <= 4 * len(motifs)
    assert summarise(ParsedDeck(conversion.text).expand(prod(grid))).pairs == summarise(run).pairs


@settings(max_examples=20)
@given(
    st.integers(4, 9).flatmap(lambda ranks: st.lists(st.permutations(range(ranks)), min_size=2, max_size=2)),
    st.sampled_from(["+x", "faces"]),
)
def test_rings_that_each_number_the_ranks_in_their_own_way_are_motifs(orders, neighbors):
    ranks = len(orders[0])
    ring = f"[MOTIF] stencil grid={ranks} periodic=yes neighbors={neighbors} calls=sendrecv iterations=3 members="
    source = ParsedDeck("\n[MOTIF] barrier\n".join(ring + listed(order) for order in orders)).expand(ranks)
    done = convert(source)
    assert done.motif_bytes == done.bytes
    assert summarise(ParsedDeck(done.text).expand(ranks)).pairs == summarise(source).pairs
