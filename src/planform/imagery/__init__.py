"""Pictures and rasters as RGB windows, and where their pixels lie on the ground."""
