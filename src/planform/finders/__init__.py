"""Finders say where the aircraft in a window are, and measure them."""
