"""Setting up hosts, starting and supervising ranks, and the emulated test bed."""
