"""Pull models and data from MLflow, audit them, and publish the reports."""
