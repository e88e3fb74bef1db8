"""The one exception that users are meant to see."""


class BusdataError(Exception):
    """Bad input or an impossible request. The message names the cause and the fix; the command line exits with 2."""
