"""From a file's bytes to grey frames and masks: the only package that knows file formats.

`formats` is the way in. It chooses a file's reader, and each family of formats has a module.
"""
