"""From events to a deck: loops, ranks that act alike, motifs, and formulas."""
