"""The students and their baselines."""
