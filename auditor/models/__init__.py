"""A fitted model of any library, behind the few operations that the methods need."""
