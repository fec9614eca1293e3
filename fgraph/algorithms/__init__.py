"""What is computed: one file for each algorithm, and `infer`."""
