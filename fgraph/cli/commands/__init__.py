"""The built-in commands. Each defers its heavy imports, so that ``fgraph --help`` is quick."""
