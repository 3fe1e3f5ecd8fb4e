"""The options and output of each command. Heavy imports wait until a command runs."""
