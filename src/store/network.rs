//! Whether a folder may be in use from several machines. SQLite's write-ahead log needs memory that they all share.

use std::path::Path;

/// Any file system that is not known to be local counts, FUSE and a virtual machine's shared folders among them.
#[cfg(target_os = "linux")]
pub fn is_on_network(folder: &Path) -> bool {
    // ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs, overlay and eCryptfs.
    const LOCAL: [u32; 9] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630, 0xf15f];
    !rustix::fs::statfs(folder).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
}

#[cfg(target_os = "macos")]
pub fn is_on_network(folder: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    !rustix::fs::statfs(folder).is_ok_and(|found| found.f_flags & MNT_LOCAL != 0)
}

/// On Windows, the real path of a mapped drive is that of its share.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn is_on_network(folder: &Path) -> bool {
    !cfg!(windows) || !folder.canonicalize().is_ok_and(|real| !real.to_string_lossy().starts_with(r"\\?\UNC\"))
}
