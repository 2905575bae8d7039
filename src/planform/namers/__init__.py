"""Namers look at each aircraft that a finder gave, and say what it is."""
