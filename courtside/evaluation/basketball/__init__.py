"""Evaluation of streamed commentary on a basketball dataset."""
