"""The badminton renderer: `simulation`, then `animation`, then `drawing` and `annotations`."""
