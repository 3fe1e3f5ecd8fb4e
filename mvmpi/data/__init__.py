"""The views file, and what makes one."""
