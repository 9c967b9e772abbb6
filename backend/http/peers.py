"""Asking Linux which user owns the other end of a loopback connection, by its sock_diag interface."""

import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

Address = Sequence[Any]
"""A host and a port, as sockets and ASGI give them."""

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST, _ANY = 4, 20, 1, 0xFFFFFFFF
_REPLY = struct.Struct("=4xH10x xB62xII")  # Its type, and the socket's state, user and inode.
_LISTENING = 10


def is_own(client: Address, server: Address) -> bool:
    """Whether this process's user opened the TCP connection. False wherever that cannot be known."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError, struct.error):
            kind, state, user, inode = _REPLY.unpack_from(_look_up(client, server))
            # With no such connection, Linux answers with a listener on its port. A closed one has no inode, and
            # may be given as root's.
            return kind == _SOCK_DIAG_BY_FAMILY and state != _LISTENING and inode != 0 and user == os.geteuid()
    return False


def can_tell_users_apart() -> bool:
    """Tries `is_own` on a connection to ourselves. Other systems, and some containers, cannot answer."""
    with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as listener:
        # In a user namespace, every user from outside it has this one number.
        if os.geteuid() != int(Path("/proc/sys/kernel/overflowuid").read_text()):
            with socket.create_connection(listener.getsockname()) as client:
                return is_own(client.getsockname(), listener.getsockname())
    return False


def _look_up(client: Address, server: Address) -> bytes:
    """The kernel's reply about the client's socket. It is found by hash, where /proc/net/tcp lists every socket."""
    source, target = ipaddress.ip_address(client[0]), ipaddress.ip_address(server[0])
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    query = struct.pack("=BB2xI", family, socket.IPPROTO_TCP, _ANY)
    query += struct.pack("!HH16s16sIII", client[1], server[1], source.packed, target.packed, 0, _ANY, _ANY)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(5)
        kernel.send(struct.pack("=IHHII", 16 + len(query), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0) + query)
        return kernel.recv(8192)
