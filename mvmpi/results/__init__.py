"""The run record, metrics and the report."""
