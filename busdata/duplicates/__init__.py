"""Find the frames that show the same tissue. Pairs are proposed widely, and each is then proven by aligning it.

A frame passes through `field`, `fingerprint`, `candidates` (which searches an `index`), `verify` and `series`.
`pairs` runs the search and builds its table, and `groups` joins the pairs.
"""
