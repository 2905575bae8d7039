"""The PyTorch networks, with their targets and losses."""
