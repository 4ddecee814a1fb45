"""Process-wide settings that cut the cost of moving waveforms."""

import ctypes
import gc
import platform
from contextlib import suppress
from typing import Any

from kafka.net.transport import KafkaTCPTransport

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_READ_BYTES = 2**20
_receive_in_pages: Any = getattr(KafkaTCPTransport, "_sock_recv", None)


def tune_process() -> None:
    if platform.libc_ver()[0] == "glibc":
        # Else each batch's buffers go back to the kernel and are faulted in again, page by page.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**24)
        mallopt(_M_TRIM_THRESHOLD, 2**25)
        mallopt(_M_ARENA_MAX, 1)
    # The collector need never look at the imported modules again.
    gc.freeze()
    if _receive_in_pages:
        KafkaTCPTransport._sock_recv = receive


def receive(transport: KafkaTCPTransport) -> tuple[bytes, Exception | None]:
    """kafka-python reads 4 KB a call. Ends and errors are still left to it."""
    with suppress(OSError):
        if data := transport._sock.recv(_READ_BYTES):
            return data, None
    return _receive_in_pages(transport)
