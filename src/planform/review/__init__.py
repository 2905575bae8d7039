"""The review page, its corrections, and comparison between two dates."""
