"""Where do a run's bytes and time go? Usage: python analyse.py TRACE_LOG_OR_DECK [RANKS_PER_NODE]"""

import sys

import motifdeck


def main(path: str, ranks_per_node: int) -> None:
    run = motifdeck.load(path)

    pairs = run.pairs
    print("The busiest pairs:", pairs.nlargest(3, "bytes").to_string(index=False), sep="\n")

    # With ranks placed in order, only the traffic between nodes reaches the network.
    between_nodes = pairs["sender"] // ranks_per_node != pairs["receiver"] // ranks_per_node
    share = pairs.loc[between_nodes, "bytes"].sum() / max(pairs["bytes"].sum(), 1)
    print(f"\nWith {ranks_per_node} ranks on a node, {share:.0%} of the message bytes cross the network.")

    compute = run.ranks["compute_seconds"]
    if compute.any():
        print(f"The busiest rank computes {compute.max() / compute.mean():.2f} times as long as the mean.")

    calls = run.events_of([0], limit=1_000_000).groupby("op", observed=True)
    table = calls.agg(calls=("op", "size"), bytes=("bytes", "sum"), inside_ns=("duration_ns", "sum"))
    print("\nRank 0's calls:", table.to_string(), sep="\n")

    print(f"\n{run.io['bytes_written'].sum():,} bytes are written to {(run.io['writes'] > 0).sum()} files.")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) == 3 else 2)
    except motifdeck.Error as error:
        sys.exit(str(error))
