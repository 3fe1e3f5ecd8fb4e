"""The harness that every published figure comes from: `python -m benchmarks`."""
