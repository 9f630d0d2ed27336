"""Pictures, drawn with Matplotlib and no display."""
