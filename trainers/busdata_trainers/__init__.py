"""Models that train from busdata splits. They import `busdata`; only its command line imports them."""
