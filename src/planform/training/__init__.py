"""One loop, the recipes that go through it, and export."""
