"""What the user decided about pairs and samples: decisions.csv, and its effect on an audit."""
