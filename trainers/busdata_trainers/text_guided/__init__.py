"""Freivald and Jánoš's model: a frozen ViT, prompts by cross-attention, and a mean teacher that learns from boxes."""
