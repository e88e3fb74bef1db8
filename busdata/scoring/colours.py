"""The outlines in a run's overlays and an evaluation's pictures, as red, green and blue."""

TRUE, PREDICTED = (60, 220, 90), (255, 70, 220)  # a green and a magenta, which the colour-blind can part
