"""Serves an empty file system of the type fuse.glusterfs, on the FUSE device of descriptor 3."""

import errno
import os
import struct
import subprocess
import sys

DEVICE = 3
LOOKUP, FORGET, GETATTR, STATFS, INIT, OPENDIR, READDIR, BATCH_FORGET = 1, 2, 3, 17, 26, 27, 28, 42
FOLDER = struct.pack("6Q10I", 1, 0, 0, 0, 0, 0, 0, 0, 0, 0o40755, 2, 0, 0, 0, 4096, 0)
ANSWERS = {
    INIT: struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096),
    GETATTR: bytes(16) + FOLDER,
    STATFS: bytes(80),
    OPENDIR: bytes(16),
    READDIR: b"",
}


def serve() -> None:
    """Answers the kernel until the folder is unmounted."""
    while True:
        _, operation, number = struct.unpack_from("2IQ", os.read(DEVICE, 1 << 20))
        if operation in (FORGET, BATCH_FORGET):
            continue
        refusal = errno.ENOENT if operation == LOOKUP else errno.ENOSYS
        body = ANSWERS.get(operation, b"")
        status = 0 if operation in ANSWERS else -refusal
        os.write(DEVICE, struct.pack("IiQ", 16 + len(body), status, number) + body)


OPTIONS = f"fd={DEVICE},rootmode=40000,user_id=0,group_id=0,allow_other,subtype=glusterfs"
MOUNT = ["mount", "-ic", "-t", "fuse.glusterfs", "-o", OPTIONS, "files:/shared", sys.argv[1]]
subprocess.run(MOUNT, check=True, pass_fds=[DEVICE])
serve()
