"""The networks, in torch: backbones cut into CNN1, and the pooling schemes."""
