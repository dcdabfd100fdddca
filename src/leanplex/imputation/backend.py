"""Keras, started quietly and on the allowed threads. It is slow: import this only to train."""

import logging
import os

from leanplex.threads import thread_count

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(thread_count()))
os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(thread_count()))

import keras
from keras import ops

# Each new network is traced once, which TensorFlow mistakes for a fault.
logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())

__all__ = ["keras", "ops"]
