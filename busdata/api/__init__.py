"""The public functions. Each joins its stage to the workspace, for the command line and for programs alike."""
