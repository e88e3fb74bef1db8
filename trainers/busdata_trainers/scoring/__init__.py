"""From predicted masks to figures, with the samples that a model has seen apart. Only `inference` needs torch."""
