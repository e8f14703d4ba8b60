"""Runs made event by event, with no use of the deck language, and what a deck must keep of them."""

from collections import Counter, defaultdict
from itertools import count

from motifdeck_deck import Kind, ParsedDeck, source_from_events
from motifdeck_extract import convert, tidy
from support import expand

DEFAULTS = {"comm": 0, "tag": 0, "recv_tag": 0, "bytes": 0, "recv_bytes": 0, "gap_ns": 0}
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

    def shift(self, site, step, size):
        """Each rank sends `size(rank)` bytes round the ring, with a barrier inside so that it is no motif."""
        n = len(self.ranks)
        for rank in self.ranks:
            source = (rank - step) % n
            receive = self.start(rank, site, "recv", source=source, recv_bytes=size(source))
            self.call(rank, site + 1, "barrier")
            send = self.start(rank, site + 2, "send", to=(rank + step) % n, bytes=size(rank))
            self.wait(rank, site + 3, [receive, send])

    def source(self):
        return source_from_events(self.events)


def lines(text):
    """The deck's statements, without its header and tables."""
    body = text.split("[TABLE]")[0].splitlines()
    return [line.strip() for line in body if not line.startswith(("[DECK]", "[JOB_NAME]", "[RANKS]", "[NOTE]"))]


def structure(text):
    """The statements' kinds and names in order, and the intervals of the extras."""
    job = ParsedDeck(text).model().jobs[0]
    return [(s.kind, s.head if s.kind in (Kind.OP, Kind.MOTIF, Kind.EVERY) else "") for s in job.walk()]


def _comparable(event):
    event = {key: value for key, value in event.items() if key not in ("site", "duration_ns")}
    return event | {"list": sorted(event["list"])} if event["op"] == "wait" else event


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
    tidied = tidy(source)
    run = [[_comparable(event) for event in tidied.events(rank)] for rank in range(source.ranks)]
    deck = [[_comparable(event) for event in events] for events in expand(done.text, source.ranks)]
    assert max(map(len, done.text.splitlines())) <= 120
    assert not [reason for reason in done.fallbacks if "different orders" not in reason]
    if exact:
        assert deck == run
        return done.text
    for wanted, got in zip(run, deck, strict=True):
        calls = [[_without_summarised(e) for e in events if e["op"] != "compute"] for events in (wanted, got)]
        assert calls[0] == calls[1]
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
