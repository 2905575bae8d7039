"""The walk over scenes: on threads or on a cluster, and from where a killed batch stopped."""
