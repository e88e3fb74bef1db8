"""Propose pairs of frames widely, then prove each by aligning it: fingerprint → candidates → proof → groups."""
