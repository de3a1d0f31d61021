"""Finds the processes that a command started, however far they strayed, by a mark in their environment."""

import contextlib
import ipaddress
import os
import socket
import time
import uuid

import psutil


class Family:
    def __init__(self):
        self._mark = uuid.uuid4().hex
        self.environment = {**os.environ, "PMDC_TEST_FAMILY": self._mark}
        self._seen = set()

    def members(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                is_ours = process.environ().get("PMDC_TEST_FAMILY") == self._mark
                # Ray overwrites a worker's environment with its title, so children count too.
                if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                    found += [process, *process.children(recursive=True)]
        self._seen |= set(found)
        return [process for process in self._seen if _is_alive(process)]

    def addresses(self):
        """Of every socket that is listening or connected."""
        found = set()
        for process in self.members():
            with contextlib.suppress(psutil.Error):
                for each in process.net_connections("inet"):
                    found |= {address.ip for address in (each.laddr, each.raddr) if address}
        return found

    def survivors(self, seconds=45):
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: not self.members(), seconds)
        left = self.members()
        described = [" ".join(process.cmdline())[:100] for process in left]
        for process in left:
            process.kill()
        return described


def _is_alive(process):
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_loopback(address):
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def wait_for(condition, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]
