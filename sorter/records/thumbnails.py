"""Small pictures of items, for people."""

import cv2

from sorter.vision.crop import Cutout, resized

SIDE_PX = 128
JPEG_QUALITY = 82


def thumbnail_jpeg(cutout: Cutout) -> bytes:
    bgr = cutout.bgr
    if (zoom := SIDE_PX / max(bgr.shape[:2])) < 1:
        bgr = resized(bgr, max(round(bgr.shape[1] * zoom), 1), max(round(bgr.shape[0] * zoom), 1))
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
