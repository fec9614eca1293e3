"""What is modelled: variables, factors, potentials and the graph that holds them."""
