"""The simulated machine: one description, and the jobs laid out on it, for every simulator."""
