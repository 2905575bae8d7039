"""Oriented boxes, their overlap and suppression. Knows no file and no model."""
