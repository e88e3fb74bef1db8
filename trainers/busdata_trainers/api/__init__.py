"""The commands that need a model, as functions. `busdata` offers them under its own name."""
