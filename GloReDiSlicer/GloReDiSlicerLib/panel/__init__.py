"""The module's panel. Only this package shows dialogs."""
