"""Training the scout, the inspector and the overhead namer."""
