"""The students, their baselines, and model files."""
