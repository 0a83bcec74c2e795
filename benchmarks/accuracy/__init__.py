"""Accuracy on real data. `python -m benchmarks.accuracy` scores the bundled paths; see docs/results.md.

`court_finding` and `score_inference` are separate commands.
"""
