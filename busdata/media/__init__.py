"""From a file's bytes to grey frames and masks: the only package that knows file formats."""
