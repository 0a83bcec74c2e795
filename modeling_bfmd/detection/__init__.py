"""Detection of the court view, the players, the shuttle and the hits in a raw video."""
