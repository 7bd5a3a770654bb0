//! A full disk and Ctrl-C, in the middle of a save.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use crate::{Folder, SCALING, files_under};

fn names(folder: &Folder) -> Vec<String> {
    let files = files_under(&folder.path("out")).into_iter();
    files
        .map(|path| path.file_name().unwrap().display().to_string())
        .collect()
}

fn read(folder: &Folder, name: &str) -> Vec<u8> {
    std::fs::read(folder.path("out").join(name)).unwrap()
}

/// A limit on the size of files fails a write part way, as a full disk does.
#[test]
fn a_full_disk_is_an_error_and_leaves_the_old_files_whole() {
    let folder = Folder::with(
        "buffers.y = { type = 'u32', len = 100_000, persistent = true }\nnodes = [{ clear = 'y' }]",
    );
    std::fs::create_dir(folder.path("out")).unwrap();
    let old = ["capture", "state", "y.npy"];
    for name in old {
        folder.write(&format!("out/{name}"), name);
    }
    for flag in [
        "--capture out/capture",
        "--save-state out/state",
        "--save out",
    ] {
        let (status, message) =
            folder.shell(&format!("ulimit -f 100; kernelgraph run g.toml {flag}"));
        assert_eq!(status, Some(1), "{message}");
        assert!(
            message.contains("cannot write out/") && message.contains("too large"),
            "{message}"
        );
        assert_eq!(names(&folder), old);
        assert_eq!(old.map(|name| read(&folder, name)), old.map(str::as_bytes));
    }
    let (status, message) = folder.shell("ulimit -f 100; kernelgraph run g.toml --json > values");
    assert!(
        status == Some(1) && message.contains("standard output"),
        "{message}"
    );
}

#[test]
fn ctrl_c_during_a_save_leaves_whole_files_and_no_others() {
    const BYTES: usize = 48 << 20;
    let folder = Folder::with(&format!(
        "[buffers]\ny = {{ type = 'u8', len = {BYTES} }}\nz = {{ type = 'u8', len = {BYTES} }}"
    ));
    std::fs::create_dir(folder.path("out")).unwrap();
    // On a busy machine the signal can come too late, and then it is tried again.
    let was_interrupted = |_| {
        folder.write("out/y.npy", "old");
        folder.write("out/z.npy", "old");
        let mut command = folder.command("run g.toml --output y --output z --save out");
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        let script =
            "while :; do for f in out/.saving-*; do [ -e $f ] && kill -INT $0 && exit; done; done";
        let mut watcher = Command::new("sh")
            .args(["-c", script, &child.id().to_string()])
            .current_dir(folder.path(""))
            .spawn()
            .unwrap();
        let status = child.wait().unwrap();
        watcher.kill().unwrap();
        watcher.wait().unwrap();
        assert_eq!(names(&folder), ["y.npy", "z.npy"]);
        let [y, z] = ["y.npy", "z.npy"].map(|name| read(&folder, name));
        assert!(y.len() > BYTES && (z == b"old" || z.len() == y.len()));
        status.signal() == Some(2) && z == b"old"
    };
    assert!((0..10).any(was_interrupted));
}

#[test]
fn a_save_goes_through_a_symbolic_link() {
    let folder = Folder::with(SCALING);
    std::os::unix::fs::symlink("real.json", folder.path("link.json")).unwrap();
    // The link leads nowhere the first time.
    for (flag, word) in [("--trace", "traceEvents"), ("--capture", "live_edges")] {
        folder.text(&format!("run g.toml {flag} link.json"));
        let saved = std::fs::read_to_string(folder.path("real.json")).unwrap();
        assert!(folder.path("link.json").is_symlink() && saved.contains(word));
    }
}
