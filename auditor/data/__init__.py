"""Read a table, give its columns their roles, and align it to a model."""
