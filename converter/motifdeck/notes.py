"""What a run or a deck says of itself in numbers: a trace's `omitted`, and the [NOTE]s that `convert` makes of it."""

from collections.abc import Iterable, Iterator, Mapping

from motifdeck.units import format_bytes, format_count
from motifdeck_native.summary import operation_names, recording_notes, trace_omissions

RECORDING_NOTES = tuple(recording_notes)
OTHER_CALLS = "other_calls"
# Each takes the note's number.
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
    # The importers'.
    "missing_ranks": "{} ranks are missing from the trace.",
    "ranks_without_finalize": "{} ranks end before MPI_Finalize.",
    "recording_pauses": "Recording was off {} times.",
    "unrecorded_calls": "{} calls were counted but not recorded. A tracer may count those that MPI makes to itself.",
    "sends_without_receive": "{} sends have no receive in the trace.",
    "receives_without_send": "{} receives have no send in the trace.",
    "collectives_never_completed": "{} collectives were never completed.",
    "calls_on_unknown_communicators": "{} calls are left out, as the trace does not show how their communicators were "
    "made.",
    "inter_communicator_collectives": "{} collectives on inter-communicators are left out.",
    "cancelled_requests": "{} cancelled requests are left out.",
    "receives_never_completed": "{} receives took no known message, and are left out.",
    "probes_without_status": "{} probes found no known message, and are left out.",
    "wildcard_sources_assumed": "{} wildcard receives were given the earliest send that no other receive needs.",
    "irecv_senders_assumed": "{} receives name no sender, and were given messages in the order of the calls.",
    "receives_taken_as_proc_null": "{} receives found no send, and are taken to be from MPI_PROC_NULL.",
    "topology_order_assumed": "MPI was free to reorder the ranks in {} calls, and is taken not to have.",
    "calls_without_sizes": "{} calls have no sizes, which are taken as 0.",
    "calls_without_times": "{} calls have no times, which are taken as 0.",
    "collectives_assumed_not_in_place": "{} collectives are taken not to be in place. If one was, its block is 1/n "
    "too small on n ranks.",
    "collective_sizes_rounded": "The blocks of {} collectives are rounded from their totals.",
    "alltoallv_shares_estimated": "In {} alltoallv calls, the exact total is spread in proportion to what the ranks "
    "received.",
    "nonblocking_io_made_blocking": "{} non-blocking file accesses are kept as blocking ones.",
    "shared_file_pointers_made_private": "{} accesses through a shared file pointer use their rank's own.",
    "file_views_made_contiguous": "{} file views are kept as contiguous.",
    "file_views_assumed": "{} file views are not in the trace, and are laid out so that accesses stay apart.",
    "mpiio_offsets_assumed": "{} MPI-IO accesses have no offset, and are taken to follow the last one.",
    "seeks_from_end": "After {} seeks from a file's end, an access is taken to follow the last one.",
    "accesses_to_unknown_files": "{} accesses are left out, as the trace lacks their file's opening.",
}
# The others. A test holds both to the importers' and the converter's source.
CONVERSION_NOTES = {
    "calls_left_out",
    "assumptions",
    "fitted_runs",
    "lines_left_out",
    "unfinished_ranks",
    "unmatched_calls",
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
