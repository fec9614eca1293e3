"""Variable elimination on flat arrays: orders, plans, and the kernels that run them."""
