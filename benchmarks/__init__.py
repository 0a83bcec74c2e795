"""Speed, as ratios to baselines that run beside our code."""
