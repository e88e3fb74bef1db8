"""Leak-free splits for breast ultrasound."""
