"""The training loop and what it stands on. It knows a model only as a `Learner`."""
