"""Names and defaults that the options show before anything heavy is imported."""

SCHEME = "esafs"
POINTS_BACKBONE = "resnet18.a1_in1k"
IMAGES_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
IMAGES_BACKBONE_SIZE = 256
IMAGE_SIZE = 224  # for any other backbone
WIRE_NAMES = ("f32", "f16", "u8", "u4", "u8z", "u4z")
LIVE_FPS, LIVE_DEADLINE_MS = 5.0, 1000.0
MAX_LOSS_POINTS = 0.2
NODE_FOLDER = ".local/share/mvmpi"  # under a node's home, where `mvmpi setup` installs
