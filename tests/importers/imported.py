"""What the importers' tests share."""

from motifdeck.formats import open_input


def source_of(path):
    return open_input(path).source


def calls(source, rank):
    """A rank's events, without their times or the compute at the end."""
    events = (event for event in source.events(rank) if event["op"] != "compute")
    return [{key: value for key, value in event.items() if not key.endswith("_ns")} for event in events]


def fields(source, rank, op, *keys):
    """These fields of each of a rank's events of one kind. A field that has its default is None."""
    return [tuple(map(event.get, keys)) for event in source.events(rank) if event["op"] == op]


def everything(source):
    return source.complete, source.omitted, [list(source.events(rank)) for rank in range(source.ranks)]
