"""What goes to a vendor (docs/hand-off.md)."""
