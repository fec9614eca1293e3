"""How a message is computed: flat arrays and compiled kernels."""
