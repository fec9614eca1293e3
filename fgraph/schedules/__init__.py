"""In what order messages go."""
