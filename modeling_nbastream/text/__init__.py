"""Caption parsing, player names and rosters. No module in this package imports PyTorch."""
