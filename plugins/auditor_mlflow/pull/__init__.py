"""From a reference to a loaded model and its tables."""
