"""Kernels, the SVM solver and patterns: plain functions on arrays."""
