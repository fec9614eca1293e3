"""Learn the parameters of potentials from data."""
