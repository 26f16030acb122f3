"""Tell a network disk from a local one."""

import os
from pathlib import Path

_NETWORK_TYPES = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "davfs", "ceph", "glusterfs", "lustre", "gpfs", "beegfs"),
    *("9p", "drvfs", "vboxsf", "sshfs", "rclone", "s3fs", "gcsfuse"),
)


def is_network_disk(path: Path) -> bool:
    """Whether other machines may change the files at `path`, unseen by this one's memory and notifications."""
    import psutil

    real = Path(os.path.realpath(path))
    mounts = [each for each in psutil.disk_partitions(all=True) if real.is_relative_to(each.mountpoint)]
    if not mounts:
        return real.drive.startswith("\\\\")  # \\server\share on Windows
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint))
    return mount.fstype.removeprefix("fuse.").startswith(_NETWORK_TYPES) or "remote" in mount.opts.split(",")
