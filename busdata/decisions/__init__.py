"""What the user decided about pairs, samples and patients: decisions.csv, and its effect on an audit.

`sheet` reads the file, and `stored` keeps the workspace's own. `tracing` finds what each decision is about now, among
the `targets`. `curation` then applies the decisions to the samples, and `pairs` to the pairs.
"""
