"""The memory that a process really uses.

The kernel's own limits, such as RLIMIT_DATA, count address space instead, most of which
is never touched. Arrow's allocator reserves a gibibyte to read any table, and each
thread reserves a stack and a buffer for BLAS.
"""

import re
from pathlib import Path

# Pages that only this process can give back. Those of libraries and of mapped files
# are left out, since the kernel drops them when memory is short.
_OWN_KIBIBYTES = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)


def used_bytes(pid: int) -> int:
    """Give the bytes that a process holds in memory or in swap; 0 once it has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_bytes()
    except OSError:
        return 0
    return 1024 * sum(map(int, _OWN_KIBIBYTES.findall(status)))
