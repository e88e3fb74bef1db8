"""What Windows refuses in a file's name, as regular expressions. Letter case does not count."""

FORBIDDEN = r'[\x00-\x1f<>:"/\\|?*]'  # anywhere in it
DROPPED = r"[. ]\Z"  # from its end
DEVICE = r"(?:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[\d¹²³]) *(?:\.|$)"  # at its start
