"""Metrics and confidence intervals for both sports."""
