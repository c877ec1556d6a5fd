"""Starts Locum's reporter, then gives way to the sitecustomize that this one hides. Any Python can read this file."""

import os
import sys

if sys.version_info >= (3, 7):  # noqa: UP036
    __import__("locum_reporter")

_here = os.path.dirname(__file__)  # noqa: PTH120
sys.path[:] = [folder for folder in sys.path if folder != _here]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _this
