"""The ways to place prototypes, and the table that names them."""
