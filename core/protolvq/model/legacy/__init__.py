"""What only the models of earlier format versions need."""
