#!/usr/bin/env python3
"""Starts `podpack serve` on loopback, overloads it for a while, and reports what came back. Linux only.

Usage: scripts/load.py BODY [--seconds N] [--catalog NAME|FILE]
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

PODPACK = Path(__file__).parent.parent / "target" / "release" / "podpack"
SOLVES, QUEUE = 2, 6
CLIENTS = 4 * (SOLVES + QUEUE)
PAUSE = 0.25


def solve(connection: HTTPConnection, body: bytes) -> tuple[int, bytes]:
    """The status and the answer, without the timing that differs between equal plans."""
    connection.request("POST", "/v1/solve?strategy=fast", body)
    response = connection.getresponse()
    return response.status, re.sub(rb'"solveSeconds".*', b"", response.read())


def keep_asking(address: str, body: bytes, expected: bytes, until: float) -> Counter[str]:
    connection, outcomes = HTTPConnection(address, timeout=60), Counter[str]()
    while time.monotonic() < until:
        status, answer = solve(connection, body)
        if status == 429:
            outcomes["refused"] += 1
            time.sleep(PAUSE)
        else:
            outcomes["right" if answer == expected else "wrong"] += 1
    return outcomes


def health_milliseconds(address: str) -> float:
    started, connection = time.monotonic(), HTTPConnection(address, timeout=60)
    connection.request("GET", "/healthz")
    connection.getresponse().read()
    return 1000 * (time.monotonic() - started)


def resident_mebibytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) // 1024


def overload(address: str, pid: int, body: bytes, seconds: float) -> bool:
    status, expected = solve(HTTPConnection(address, timeout=60), body)
    if status != 200:
        sys.exit(f"the body is refused: {expected.decode()}")
    until = time.monotonic() + seconds
    health, memory = [], []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_asking, address, body, expected, until) for _ in range(CLIENTS)]
        while time.monotonic() < until:
            health.append(health_milliseconds(address))
            memory.append(resident_mebibytes(pid))
            time.sleep(PAUSE)
    outcomes = sum((client.result() for client in clients), Counter[str]())
    half = len(memory) // 2 + 1
    print(f"{CLIENTS} clients for {seconds:g} s, on {SOLVES} solvers and a queue of {QUEUE}")
    print(f"answers: {outcomes['right']} right, {outcomes['wrong']} wrong, {outcomes['refused']} refused with 429")
    print(f"/healthz: median {statistics.median(health):.0f} ms, worst {max(health):.0f} ms")
    print(f"peak memory: {max(memory[:half])} MiB by half time, {max(memory)} MiB by the end")
    return outcomes["wrong"] == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("body", type=Path)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--catalog", default="aws-us-east-1")
    args = parser.parse_args()
    flags = [f"--catalog={args.catalog}", f"--max-solves={SOLVES}", f"--max-queue={QUEUE}"]
    with tempfile.NamedTemporaryFile() as log:
        server = subprocess.Popen([PODPACK, "serve", "--listen=127.0.0.1:0", *flags], stderr=log)
        try:
            while "\n" not in (started := Path(log.name).read_text()):
                time.sleep(PAUSE)
            if not started.startswith("{"):
                sys.exit(started)
            passed = overload(json.loads(started)["address"], server.pid, args.body.read_bytes(), args.seconds)
        finally:
            server.terminate()
        return 0 if server.wait() == 0 and passed else 1


if __name__ == "__main__":
    sys.exit(main())
