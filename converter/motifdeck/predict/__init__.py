"""Run times on a described machine, from SimGrid, and such a description from a real one."""
