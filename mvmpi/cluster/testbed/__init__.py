"""Emulated hosts that share one slow radio."""
