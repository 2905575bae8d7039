"""Saving `Detections`, and loading them again as they were or as a GIS left them."""
