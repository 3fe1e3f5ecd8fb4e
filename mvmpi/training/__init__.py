"""The two steps of training, export and quantisation."""
