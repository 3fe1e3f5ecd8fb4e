"""Names and defaults that the options show before anything heavy is imported."""

SCHEME = "esafs"
WIRE_NAMES = ("f32", "f16", "u8", "u4", "u8z", "u4z")
MAX_LOSS_POINTS = 0.2
