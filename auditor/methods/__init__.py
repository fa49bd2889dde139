"""One method per file, each written once against `Model`."""
