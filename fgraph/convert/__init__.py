"""Conversion between factor graphs and other forms of graphical model."""
