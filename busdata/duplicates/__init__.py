"""Find the frames that show the same tissue. Pairs are proposed widely, and each is then proven by aligning it.

A frame passes through `colour`, `field`, `fingerprint` and `landmarks`. `search` then runs `candidates` (with `index`
and `matching`), `verify` (with `align` and `agreement`) and `series`. `pairs` builds the table, and `groups` joins the
pairs. `copies` and `redundancy` tell which copies add nothing.
"""
