"""The layers of the BFMD paper's network."""
