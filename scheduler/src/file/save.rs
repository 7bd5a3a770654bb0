//! Writing files so that a full disk, an interrupt or an odd name harms nothing.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf, is_separator};

use crate::{Error, Result, error};

/// As many symbolic links as Linux follows in one path.
const MOST_LINKS: u32 = 40;

/// Replaces the file at `path` in one step: it holds either its old contents or all of `bytes`.
///
/// Missing folders are created, a symbolic link is followed, and a read-only file is refused. A pipe or a device, which
/// cannot be replaced, is written to.
pub fn save(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    let saved = target(path).and_then(|target| match target {
        Some(target) => replace(&target, bytes),
        None => fs::write(path, bytes),
    });
    saved.map_err(|cause| unwritable(path, &cause))
}

/// Finds out whether [`save`] could write to `path`, and leaves nothing behind.
///
/// It gives the absolute path, free of links, of the file that would be written, or `None` for a pipe or a device.
#[doc(hidden)]
pub fn check_destination(path: impl AsRef<Path>) -> Result<Option<PathBuf>> {
    let path = path.as_ref();
    let checked = target(path).and_then(|target| {
        target.as_deref().map(rehearse).transpose()?;
        Ok(target)
    });
    checked.map_err(|cause| unwritable(path, &cause))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    error!(File, "cannot write {}: {cause}", path.display())
}

/// The file that a save to `path` may replace or create, or `None` for a pipe or a device.
fn target(path: &Path) -> io::Result<Option<PathBuf>> {
    let names_folder = path.to_string_lossy().ends_with(is_separator);
    if path
        .metadata()
        .is_ok_and(|it| !it.is_file() && !it.is_dir())
    {
        return Ok(None);
    }
    let target = resolve(&std::path::absolute(path)?, MOST_LINKS)?;
    match target.metadata() {
        // `/dev/stdout` can lead to an open file that has no name.
        Err(_) if path.exists() => return Ok(None),
        _ if names_folder || target.is_dir() => return Err(io::Error::other("it is a folder")),
        Ok(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        // Renaming needs leave from the folder alone, so the file is asked here.
        Ok(_) => drop(File::options().write(true).open(&target)?),
        Err(_) => {}
    }
    Ok(Some(target))
}

/// Follows the links and `..` in an absolute path whose end need not exist.
fn resolve(path: &Path, links_left: u32) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            resolved.pop();
            continue;
        }
        resolved.push(part);
        if let Ok(link) = resolved.read_link() {
            let left = links_left.checked_sub(1);
            let left = left.ok_or_else(|| io::Error::other("its symbolic links go in a circle"))?;
            resolved.pop();
            resolved = resolve(&resolved.join(link), left)?;
        }
    }
    Ok(resolved)
}

/// Makes what is missing of `target` in a temporary folder, since only the file system knows which names it takes.
fn rehearse(target: &Path) -> io::Result<()> {
    let found = target.ancestors().skip(1).find(|folder| folder.exists());
    let folder = found.ok_or(io::ErrorKind::NotFound)?;
    if !folder.is_dir() {
        let fault = format!("{} is not a folder", folder.display());
        return Err(io::Error::other(fault));
    }
    let trial = tempfile::Builder::new()
        .prefix(".trying-")
        .tempdir_in(folder)
        // The message would name the temporary folder.
        .map_err(|error| error.kind())?;
    let missing = target.strip_prefix(folder).map_err(io::Error::other)?;
    fs::create_dir_all(trial.path().join(missing))
}

fn replace(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    fs::create_dir_all(folder)?;
    // `File::create_new` gives the usual permissions, where a temporary file's would be private.
    let mut file = tempfile::Builder::new()
        .prefix(".saving-")
        .make_in(folder, |path| File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    if let Ok(old) = target.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(target)?;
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
