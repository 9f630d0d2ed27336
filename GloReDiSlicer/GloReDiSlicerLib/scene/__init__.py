"""Nodes, views and layouts."""
