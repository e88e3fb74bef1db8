"""Other people's splits: files and folders become entries, entries name samples, and samples form rounds."""
