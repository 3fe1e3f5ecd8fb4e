"""The baseline that pools nothing: each camera sends p its picture."""

import io

import numpy as np
from PIL import Image

from mvmpi.node.operations import Gather
from mvmpi.node.protocols import Exchange, Read
from mvmpi.node.role import Role
from mvmpi.results.tables import Step


class Jpeg:
    """A wire format for an image. All three channels matter here, so none is subsampled."""

    fixed = False

    def limit(self, count: int) -> int:
        return count + 1024

    def encode(self, values: np.ndarray) -> bytes:
        file = io.BytesIO()
        Image.fromarray(values).save(file, "JPEG", quality=75, subsampling=0, optimize=True)
        return file.getvalue()

    def decode(self, message: bytes, count: int) -> np.ndarray:
        return np.array(Image.open(io.BytesIO(message))).ravel()


JPEG = Jpeg()


def send_jpeg(role: Role, read: Read) -> Exchange:
    """A protocol: each camera sends p its picture, and p runs the whole of `max` alone."""
    image = read()
    assert image is not None
    if not role.is_root:
        yield Gather(Step.summary, role.encode(JPEG, image), None)
        return None
    maps = [role.cnn1(image)]
    messages = yield Gather(Step.summary, b"", None)
    pictures = {rank: np.empty(image.size, np.uint8) for rank in sorted(messages)}
    role.decode(JPEG, messages, pictures)
    maps += [role.cnn1(picture.reshape(image.shape)) for picture in pictures.values()]
    return role.cnn2(
        maps[0], np.stack([role.summarise(each) for each in maps]), [role.root, *pictures]
    )


def after_jpeg(image: np.ndarray) -> np.ndarray:
    """Give an image as p would see it."""
    return JPEG.decode(JPEG.encode(image), image.size).reshape(image.shape)
