"""The two ways in which a job ends early."""


class GloReDiError(Exception):
    """A refusal. Its message names the cause and the remedy, and is shown without a traceback."""


class Cancelled(Exception):
    """Raised from a progress callback to stop the job that called it."""
