"""The error that users see."""


class KMCastError(Exception):
    """Bad input or settings. The message names the file, the cause and the remedy."""
