"""The exceptions that users are meant to see."""


class BusdataError(Exception):
    """Bad input or an impossible request. The message names the cause and the fix; the command line exits with 2."""


class LeakingSplit(BusdataError):
    """A split that was refused because it leaks. That is a failed gate: the command line exits with 1."""
