"""Label Studio timelines, the format of users' video labels and of BFMD's timeline files."""
