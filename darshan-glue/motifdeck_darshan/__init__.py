"""From a Darshan log to a deck."""
