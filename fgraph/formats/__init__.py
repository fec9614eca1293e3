"""Files of models, evidence and results."""
