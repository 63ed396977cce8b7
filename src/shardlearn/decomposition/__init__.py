"""Regularised PCA, CCA and OPLS (Muñoz-Romero, Gómez-Verdejo and Arenas-García), on one solver."""
