"""The networks and losses of the streaming commentator."""
