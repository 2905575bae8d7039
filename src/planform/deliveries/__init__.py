"""From the files that a vendor delivers to acquisitions, each of which is searched once."""
