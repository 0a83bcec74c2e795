"""Evaluation of captions and shot types on a badminton dataset."""
