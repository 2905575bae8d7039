"""What the makers of imagery put beside it: times, band orders, masks and lists of tiles."""
