"""Court geometry, court detection in video, and reading user-supplied corners."""
