"""From a source's records to the table of samples. Each file is decoded once, and what it yields is cached."""
