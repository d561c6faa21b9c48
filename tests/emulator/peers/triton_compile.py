"""Prints the least milliseconds that Triton takes from a kernel's source to its cubin.

    triton_compile.py ROUNDS NAME

NAME is as for triton_ptx.py. Importing Triton and its first compilation are not counted.
"""

import os
import sys
import time

from triton_ptx import ptx_for


def time_ms(name: str) -> float:
    began = time.perf_counter()
    ptx_for(name)
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"
    times = [time_ms(sys.argv[2]) for _ in range(1 + int(sys.argv[1]))]
    print(min(times[1:]))


if __name__ == "__main__":
    main()
