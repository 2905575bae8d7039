"""Drawn imagery with known aircraft, map overlays, and boxes drawn on pictures."""
