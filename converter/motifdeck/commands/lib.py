from motifdeck.recording import library

EXAMPLES = """
mpirun -n 4 env LD_PRELOAD=$(motifdeck lib) MOTIFDECK_OUT=run.trace ./app
"""


def run() -> None:
    """Print the path of the recording library, for LD_PRELOAD in a job script."""
    print(library())
