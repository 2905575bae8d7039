"""Each family's stages of training."""
