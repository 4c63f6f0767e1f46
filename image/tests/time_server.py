"""Runs in the guest: an NTP server on loopback, whose clock starts at the Unix time that it is given."""

import socket
import struct
import sys
import time

SINCE_1900 = 2208988800
offset = float(sys.argv[1]) + SINCE_1900 - time.monotonic()

server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 123))
while True:
    question, client = server.recvfrom(48)
    now = int((time.monotonic() + offset) * 2**32)
    # Version 4, a server, stratum 1. The client's own time stamp goes back to it.
    server.sendto(struct.pack("!BBbb12xQ8sQQ", 0x24, 1, 6, -20, now, question[40:], now, now), client)
