"""File formats. The numeric core never imports this package."""
