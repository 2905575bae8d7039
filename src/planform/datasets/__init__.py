"""Labelled folders: one reader a format, all giving the same samples."""

from planform.datasets.reading import read_dataset
from planform.datasets.sample import Dataset, Sample

__all__ = ["Dataset", "Sample", "read_dataset"]
