"""Model files, the runtimes that run them, and the walk over a scene."""
