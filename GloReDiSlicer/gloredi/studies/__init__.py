"""How few views are enough, and what gets lost."""
