"""From the files that somebody names to masks that lie on them."""
