"""Keras and TensorFlow, loaded without their chatter. That takes seconds, so import this only once input is checked."""

import os

import cv2

from sorter.heap import keep_freed_memory
from sorter.inference.network import quiet_stderr

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

keep_freed_memory()
cv2.setNumThreads(1)  # on pictures this small, its pool would only take cores from TensorFlow

with quiet_stderr():
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    tf.config.experimental.enable_op_determinism()
    tf.zeros(1)  # devices announce themselves at the first operation

__all__ = ["keras", "tf"]
