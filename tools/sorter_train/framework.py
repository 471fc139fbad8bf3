"""Keras and TensorFlow, loaded without their chatter. That takes seconds, so import this only once input is checked."""

import ctypes
import os
import platform

import cv2

from sorter.inference.network import quiet_stderr

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
if platform.libc_ver()[0] == "glibc":  # else each step hands its tensors back to the kernel, at a fifth of its time
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 1 << 25)
cv2.setNumThreads(1)  # on pictures this small, its pool would only take cores from TensorFlow

with quiet_stderr():
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    tf.config.experimental.enable_op_determinism()
    tf.zeros(1)  # devices announce themselves at the first operation

__all__ = ["keras", "tf"]
