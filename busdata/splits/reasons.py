"""How the reasons for an exclusion begin, where an export must know them again."""

COPY = "It is a copy of"
CONFLICT = "Its label conflicts"
LINKED = "It is linked to"
NOT_CHOSEN = "Its dataset was not chosen"
