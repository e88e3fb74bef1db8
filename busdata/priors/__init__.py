"""Where in the frame the training lesions lie: a heatmap, and the two rectangles of the RAT-Net paper."""
