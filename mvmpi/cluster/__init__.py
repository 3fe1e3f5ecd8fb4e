"""Starting ranks, and the emulated test bed."""
