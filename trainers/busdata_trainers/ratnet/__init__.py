"""RAT-Net (Zhu et al., 2022): a SegFormer U-Net whose attention is confined to where training lesions lie."""
