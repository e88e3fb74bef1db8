"""The steps by which `folder` and `abus` read somebody's own data."""
