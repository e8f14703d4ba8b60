"""Runs made event by event, with no use of the deck language, and what a deck must keep of them."""

from collections import Counter, defaultdict
from itertools import count

from every_command import through_every_command
from motifdeck_deck import Kind, ParsedDeck, source_from_events
from motifdeck_extract import convert, tidy
from support import expand

DEFAULTS = {"comm": 0, "tag": 0, "recv_tag": 0, "bytes": 0, "recv_bytes": 0, "gap_ns": 0}
COLLECTIVES = ("bcast", "reduce", "allreduce", "scan", "gather", "allgather", "alltoall")
VECTOR_COLLECTIVES = ("gatherv", "scatterv", "alltoallv", "alltoallw", "neighbor_alltoallv")


class Script:
    """Each rank's events so far. Slots take the lowest free number, as they do in a trace."""

    def __init__(self, ranks, sites=True):
        self.ranks = range(ranks)
        self.sites = sites
        self.events = [[] for _ in self.ranks]
        self.used = defaultdict(set)
        self.gap = lambda rank, site: 0

    def take(self, rank, kind):
        slot = next(n for n in count(1 if kind == "comm" else 0) if n not in self.used[rank, kind])
        self.used[rank, kind].add(slot)
        return slot

    def release(self, rank, kind, slot):
        self.used[rank, kind].remove(slot)
        return slot

    def call(self, rank, site, op, **fields):
        fields = {"from" if key == "source" else key: value for key, value in fields.items()}
        self.events[rank].append({"op": op, "site": site * self.sites, "gap_ns": self.gap(rank, site)} | fields)

    def start(self, rank, site, op, **fields):
        request = self.take(rank, "request")
        self.call(rank, site, op, request=request, **fields)
        return request

    def wait(self, rank, site, requests):
        self.call(rank, site, "wait", list=[self.release(rank, "request", request) for request in requests])

    def everyone(self, site, op, **fields):
        for rank in self.ranks:
            self.call(rank, site, op, **fields)

    def shift(self, site, step, size, is_motif=False):
        """Each rank sends `size(rank)` bytes round the ring, with a barrier inside unless it is to be a motif."""
        n = len(self.ranks)
        for rank in self.ranks:
            source = (rank - step) % n
            receive = self.start(rank, site, "recv", source=source, recv_bytes=size(source))
            if not is_motif:
                self.call(rank, site + 1, "barrier")
            send = self.start(rank, site + 2, "send", to=(rank + step) % n, bytes=size(rank))
            self.wait(rank, site + 3, [receive, send])

    def source(self):
        return source_from_events(self.events)


def retimed(run, gap=lambda rank, place: 1000):
    """The run's calls with `gap` before each, so that the pauses of a busy machine decide nothing in a test."""
    calls = [enumerate(run.events(rank)) for rank in range(run.ranks)]
    return source_from_events([[e | {"gap_ns": gap(rank, at)} for at, e in own] for rank, own in enumerate(calls)])


def lines(text):
    """The deck's statements, without its header and tables."""
    body = text.split("[TABLE]")[0].splitlines()
    body = body[:-1] if body[-1] == "[MOTIF] compute time=0" else body
    return [
        line.strip() for line in body if not line.startswith(("[DECK]", "[JOB_NAME]", "[RANKS]", "[NOTE]", "[PACE]"))
    ]


def structure(text):
    """The statements' kinds and names in order, and the intervals of the extras."""
    job = ParsedDeck(text).model().jobs[0]
    return [(s.kind, s.head if s.kind in (Kind.OP, Kind.MOTIF, Kind.EVERY) else "") for s in job.walk()]


def motifs(text):
    """The deck's different exchanges, without their sizes, times and counts."""
    plain = {"barrier", "compute", "read", "write", *COLLECTIVES}
    found = [s for s in ParsedDeck(text).model().jobs[0].walk() if s.kind == Kind.MOTIF and s.head not in plain]
    numbers = {"gap", "gaps", "overlap", "before_send", "compute", "iterations", "if"}
    keys = [{key: v for key, v in s.args.items() if key not in numbers and not key.endswith("bytes")} for s in found]
    return list({repr(line): line for line in zip((s.head for s in found), keys, strict=True)}.values())


def _comparable(events):
    """A request's name is the deck's own affair, so each becomes the place of the call that made it."""
    made, calls = {}, []
    for event in events:
        event = {key: value for key, value in event.items() if key not in ("site", "duration_ns")}
        if "request" in event:
            made[event["request"]] = len(calls)
            event["request"] = "open"
        if event["op"] == "wait":
            event["list"] = sorted(made[request] for request in event["list"])
        calls += [event] * (event != {"op": "compute"})
    return calls


def _in_any_order(events):
    """What a default deck keeps: the calls in order, but for those that post or complete messages together."""
    groups = []
    for event in map(_without_summarised, events):
        if event["op"] in ("send", "recv", "wait") and not (groups and isinstance(groups[-1], Counter)):
            groups.append(Counter())
        if event["op"] == "wait":
            groups[-1]["completed"] += len(event["list"])
        elif event["op"] in ("send", "recv"):
            groups[-1][event["op"], event.get("to", event.get("from")), "request" in event] += 1
        elif event["op"] != "compute":
            groups.append({key: value for key, value in event.items() if key not in ("request", "tag", "recv_tag")})
    return groups


def _without_summarised(event):
    loose = {"gap_ns"}
    if event["op"] in ("send", "recv", "sendrecv", "mprobe", *VECTOR_COLLECTIVES):
        loose |= {"bytes", "recv_bytes", "list", "recv_list"}
    return {key: value for key, value in event.items() if key not in loose}


def _channels(ranks):
    """The sizes sent and the sizes received, in order, by pair and tag."""
    sent, received = defaultdict(list), defaultdict(list)
    for rank, events in enumerate(ranks):
        for event in (DEFAULTS | event for event in events if not event.get("cancelled")):
            if event["op"] in ("send", "sendrecv") and "to" in event:
                sent[rank, event["to"], event["tag"]].append(event["bytes"])
            if event["op"] in ("recv", "sendrecv", "mprobe") and "from" in event:
                received[event["from"], rank, event["recv_tag"]].append(event["recv_bytes"])
    return sent, received


def _by_pair(channels):
    pairs = defaultdict(list)
    for (src, dst, _), sizes in channels.items():
        pairs[src, dst] += sizes
    return pairs


def _vector_bytes(events):
    return sum(
        event.get("bytes", 0)
        + event.get("recv_bytes", 0)
        + sum(event.get("list", []))
        + sum(event.get("recv_list", []))
        for event in events
        if event["op"] in VECTOR_COLLECTIVES
    )


def checked_deck(source, exact=False):
    """Convert, and hold the deck's events against the run's, apart from the converter's own check."""
    done = convert(source, exact)
    tidied = tidy(source, exact=exact)
    run = [_comparable(tidied.events(rank)) for rank in range(source.ranks)]
    deck = [_comparable(events) for events in expand(done.text, source.ranks)]
    through_every_command(done.text)
    assert max(map(len, done.text.splitlines())) <= 120
    allowed = ("messages are written as plain", "some messages are not written as motifs")
    assert all(reason.startswith(allowed) for reason in done.fallbacks)
    if exact:
        assert deck == run
        return done.text
    for wanted, got in zip(run, deck, strict=True):
        assert _in_any_order(wanted) == _in_any_order(got)
        times = [sum(event.get("gap_ns", 0) for event in events) for events in (wanted, got)]
        assert abs(times[0] - times[1]) <= 0.02 * times[0] + len(wanted)
        assert _vector_bytes(wanted) == _vector_bytes(got)
    sent, received = _channels(deck)
    assert sent == received
    got = _by_pair(sent)
    for pair, sizes in _by_pair(_channels(run)[0]).items():
        assert abs(sum(got[pair]) - sum(sizes)) <= sum(sizes) / 100
        assert Counter(map(int.bit_length, got[pair])) == Counter(map(int.bit_length, sizes))
    return done.text
