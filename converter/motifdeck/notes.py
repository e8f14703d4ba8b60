"""What a run or a deck says of itself in numbers: a trace's `omitted`, and the [NOTE]s that `convert` makes of it."""

from collections.abc import Iterable, Iterator, Mapping

from motifdeck.units import format_bytes, format_count
from motifdeck_native.summary import operation_names, recording_notes, trace_omissions

RECORDING_NOTES = tuple(recording_notes)
OTHER_CALLS = "other_calls"
# Those that a name alone would not explain. Each takes the note's number.
SENTENCES = {
    "nccl_traffic": "The program loaded NCCL or RCCL. What it sent through them is not here.",
    "calls_of_a_newer_mpi": "The program's MPI has calls that the recorder was built without, and those are not here. "
    "Build motifdeck with that MPI.",
    "ranks_with_lost_blocks": "{} ranks end early, as a node failed or this copy of the trace is damaged.",
    "mapped_files": "{} files were mapped into memory. Accesses to them are not here.",
    "mapped_bytes": "{} of files were mapped into memory.",
    "asynchronous_io": "{} asynchronous file calls are not here.",
    "unknown_hints": "{} MPI-IO hints were not known, and are not here.",
    "other_file_calls": "{} calls on links, locks, permissions and times of files are not here.",
    "unrecorded_file_calls": "{} file calls, made before MPI_Init or by forked workers, did not fit the recorder's "
    "buffer and are not here.",
    "helper_programs": "The program started {} other programs. Their I/O is not here.",
}
# A test holds this to the importers' and the converter's source.
CONVERSION_NOTES = {
    "accesses_to_unknown_files",
    "alltoallv_shares_estimated",
    "calls_left_out",
    "calls_on_unknown_communicators",
    "assumptions",
    "calls_without_sizes",
    "calls_without_times",
    "cancelled_requests",
    "collective_sizes_rounded",
    "collectives_assumed_not_in_place",
    "collectives_never_completed",
    "file_views_assumed",
    "file_views_made_contiguous",
    "inter_communicator_collectives",
    "irecv_senders_assumed",
    "fitted_runs",
    "lines_left_out",
    "missing_ranks",
    "mpiio_offsets_assumed",
    "nonblocking_io_made_blocking",
    "probes_without_status",
    "ranks_without_finalize",
    "receives_never_completed",
    "receives_taken_as_proc_null",
    "receives_without_send",
    "recording_pauses",
    "seeks_from_end",
    "sends_without_receive",
    "shared_file_pointers_made_private",
    "topology_order_assumed",
    "unfinished_ranks",
    "unmatched_calls",
    "unrecorded_calls",
    "wildcard_sources_assumed",
    OTHER_CALLS,
}


def _names_a_call(name: str) -> bool:
    """Whether it is a call such as MPI_Iallreduce or MPI_File_sync, spelt with the words of the deck's operations."""
    words = {"file", "replace", *(word for op in operation_names for word in op.split("_"))}
    first, *rest = name.split("_")
    return first == "mpi" and all(word in words or word.removeprefix("i") in words for word in rest)


def own_notes(names: Iterable[str]) -> set[str]:
    """Those of a deck's notes that motifdeck writes. Any other may be its author's word."""
    from motifdeck_darshan.findings import Findings

    names = set(names)
    known = {*RECORDING_NOTES, *SENTENCES, *CONVERSION_NOTES, *(name.lower() for name in trace_omissions)}
    return (names & known) | set(filter(_names_a_call, names)) | Findings(names).notes().keys()


def note_number(text: str) -> float:
    """The parser asks only that a note is made of a number's characters."""
    try:
        return float(text)
    except ValueError:
        return 0


def explained(counts: Mapping[str, float]) -> Iterator[str]:
    for name, sentence in SENTENCES.items():
        if count := counts.get(name):
            yield sentence.format(format_bytes(count) if name.endswith("_bytes") else format_count(count))
