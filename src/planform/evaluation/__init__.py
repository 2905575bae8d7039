"""Matching detections to labels, and the figures that follow."""
