"""The peer: loop-rate-limiters as shipped, around the same exchange as the daemon's tick."""

import asyncio
import sys

import serial
from loop_rate_limiters import AsyncRateLimiter, RateLimiter


def exchange(port):
    for request in (b"N\n", b"E\n", b"D,5,-5\n"):
        port.write(request)
        port.readline()


async def run_async(port, ticks):
    rate = AsyncRateLimiter(10, warn=False)
    for _ in range(ticks):
        exchange(port)
        await rate.sleep()


if __name__ == "__main__":
    kind, path, ticks = sys.argv[1], sys.argv[2], int(sys.argv[3])
    with serial.Serial(path, 38400, stopbits=2, timeout=1) as port:
        if kind == "AsyncRateLimiter":
            asyncio.run(run_async(port, ticks))
        else:
            rate = RateLimiter(10, warn=False)
            for _ in range(ticks):
                exchange(port)
                rate.sleep()
