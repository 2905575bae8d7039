"""Synthetic imagery: aprons with known aircraft, and map overlays."""
