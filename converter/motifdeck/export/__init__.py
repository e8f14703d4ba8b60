"""Decks as input for simulators, viewers and benchmarks (see docs/simulators.md)."""
