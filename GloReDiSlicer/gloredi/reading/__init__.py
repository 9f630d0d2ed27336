"""Blinded reading: preparing a study, a reader's session, and unblinding.

What a reader runs (`session`, `handout`, `answers`, `questions`) needs nothing but NumPy.
"""
