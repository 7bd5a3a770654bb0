//! Writing files so that a full disk, an interrupt or an odd name harms nothing.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use crate::{Error, ErrorKind, Result};

/// Replaces the file at `path` in one step: it holds either its old contents or all of `bytes`.
///
/// Missing folders are created, and a symbolic link is followed. A pipe or a device, which cannot be replaced, is written to.
pub fn save(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    replace(path, bytes).map_err(|cause| {
        Error::new(
            ErrorKind::File,
            format!("cannot write {}: {cause}", path.display()),
        )
    })
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return std::fs::write(path, bytes);
    }
    let path = &match path.canonicalize() {
        Ok(target) => target,
        // A link that leads nowhere has no old contents to protect, and must stay a link.
        Err(_) if path.is_symlink() => return std::fs::write(path, bytes),
        Err(_) => path.to_owned(),
    };
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // `File::create_new` gives the usual permissions, where a temporary file's would be private.
    let mut file = tempfile::Builder::new()
        .prefix(".saving-")
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// A file name, without its extension, for a resource. It stays inside its folder on every system.
///
/// Different resources get different names: whatever is unsafe becomes `%` and its bytes in hexadecimal.
pub fn file_stem(resource: &str) -> String {
    let device = resource.split('.').next().is_some_and(is_windows_device);
    let mut stem = String::new();
    for (position, c) in resource.char_indices() {
        if c.is_control() || "/\\:*?\"<>|%".contains(c) || position == 0 && (c == '.' || device) {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(stem, "%{byte:02X}");
            }
        } else {
            stem.push(c);
        }
    }
    if stem.is_empty() { "%".into() } else { stem }
}

fn is_windows_device(name: &str) -> bool {
    cfg!(windows)
        && matches!(
            name.trim_end().to_ascii_lowercase().as_bytes(),
            b"con"
                | b"prn"
                | b"aux"
                | b"nul"
                | [b'c', b'o', b'm', b'0'..=b'9']
                | [b'l', b'p', b't', b'0'..=b'9']
        )
}
