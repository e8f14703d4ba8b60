"""What a deck leaves out or assumes. Only these words, never the log's, reach the deck."""

from collections import Counter

_SENTENCES = {
    "partial_modules": "{} of the log's modules ran out of room, so its totals are lower bounds",
    "partial_dxt_modules": "{} of the log's DXT modules ran out of room",
    "damaged_format": "logs of format 3.20 are known to carry damaged counters",
    "unreadable_modules": "{} DXT or heatmap modules are too new for PyDarshan; the counters are used alone",
    "incomplete_dxt_files": "the DXT trace of {} files falls short of their counters; the counters are used instead",
    "unused_dxt_files": "the DXT trace of {} files cannot be shrunk, or joined with so many counted calls; their "
    "counters are used instead",
    "assumed_offset_files": "the DXT trace of {} files has no offsets; they are taken from the layer below, or assumed",
    "unmeasured_counters": "{} counters were not measured (-1), and are taken as 0",
    "overflowed_files": "the byte counts of {} files are negative; the layer below is used where there is one",
    "missing_rank_files": "the top layer of {} files misses some ranks; the layer below is used",
    "bypassed_files": "{} files were also read or written below their top layer; each direction takes the layer that "
    "holds all its bytes",
    "library_bytes": "{} more bytes at the lowest layer are taken to be the I/O libraries' own, and left to them",
    "tracer_files": "{} files of tracers and profilers are set aside",
    "unplaced_datasets": "{} dataset records name no known file; the layer below is used",
    "pnetcdf_files_as_mpiio": "the PnetCDF accesses to {} files replay through MPI-IO",
    "daos_files_as_posix": "the DAOS accesses to {} files replay through POSIX",
    "mmap_calls": "{} calls that map a file into memory are left out",
    "rename_calls": "{} renames and removals are left out",
    "p2p_messages": "{} point-to-point messages are left out, as APMPI holds no peers",
    "p2p_bytes": "{} bytes of point-to-point messages are left out",
    "one_sided_calls": "{} one-sided calls are left out, as APMPI holds no peers",
    "assumed_collectives": "APMPI holds no communicators or order: a typical rank's {} collectives run on all ranks, "
    "as blocking calls",
    "process_logs": "each of {} logs of one process is a rank, in order of start",
    "job_ids": "these logs have {} different job ids; any time between the jobs is compute",
    "recorded_ranks": "the deck keeps only the first of the run's {} ranks",
    "volume_ppm": "the deck keeps {} millionths of each rank's bytes and compute time",
}


class Findings(Counter[str]):
    def notes(self) -> dict[str, str]:
        return {key: str(self[key]) for key in _SENTENCES if self[key]}

    def sentences(self) -> list[str]:
        return [sentence.format(self[key]) for key, sentence in _SENTENCES.items() if self[key]]
