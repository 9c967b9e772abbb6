"""From files to arrays to tasks. No torch here, so that the API can check data before it queues a run."""

import os

from retentia.shared.data.limits import MAX_PIXELS

os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))  # OpenCV reads it once, as it is imported.
