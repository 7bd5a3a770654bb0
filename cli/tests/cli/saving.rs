//! Saving destroys nothing by accident, and fails before the run where it can.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::{Folder, HEAD, SCALING, files_under};

/// The names in the folder itself, and the contents of every file below it.
fn snapshot(folder: &Folder) -> (usize, BTreeMap<PathBuf, Option<Vec<u8>>>) {
    let files = files_under(&folder.path("")).into_iter();
    let files = files.map(|path| (path.clone(), fs::read(path).ok()));
    (
        fs::read_dir(folder.path("")).unwrap().count(),
        files.collect(),
    )
}

/// No such device exists, so any other error came before one was opened.
fn assert_refused(folder: &Folder, arguments: &str, words: &[&str]) {
    let before = snapshot(folder);
    let message = folder.error(&format!("run {arguments} --device 99"));
    assert!(
        words.iter().all(|word| message.contains(word)),
        "{arguments}: {message}"
    );
    assert!(snapshot(folder) == before, "{arguments}");
}

#[test]
fn nothing_that_was_read_is_written_over() {
    let folder = Folder::with(&format!(
        "subgraphs.part.file = 'part.toml'\nbuffers.photo.file = 'photo.png'{SCALING}"
    ));
    folder.write("part.toml", "nodes = []");
    let deep = image::ImageBuffer::from_pixel(1, 1, image::Luma([1000_u16]));
    deep.save(folder.path("photo.png")).unwrap();
    folder.text("run g.toml --save out --save-state state");
    for (flags, source) in [
        ("--output photo --save .", "photo.png"),
        ("--capture g.toml", "g.toml"),
        ("--trace ./new/../ops.wgsl", "ops.wgsl"),
        ("--save-state part.toml", "part.toml"),
        ("--input x=out/y.npy --save out", "y.npy"),
        ("--restore-state state --capture state", "state"),
    ] {
        let words = [source, "this command reads", "--overwrite"];
        assert_refused(&folder, &format!("g.toml {flags}"), &words);
    }
    for expected in [4.0, 8.0] {
        let y = folder.y("--input x=out/y.npy --save out --overwrite");
        assert_eq!(y[0], expected);
    }
}

#[cfg(unix)]
#[test]
fn links_hide_no_clash() {
    use std::os::unix::fs::symlink;

    let folder = Folder::with(SCALING);
    for (target, link) in [
        ("g.toml", "soft"),
        (".", "here"),
        ("later", "dangling"),
        ("circle", "circle"),
    ] {
        symlink(target, folder.path(link)).unwrap();
    }
    fs::hard_link(folder.path("ops.wgsl"), folder.path("hard")).unwrap();
    for (arguments, word) in [
        ("g.toml --capture soft", "reads"),
        ("soft --capture g.toml", "reads"),
        ("g.toml --capture here/g.toml", "reads"),
        ("g.toml --capture hard", "reads"),
        ("g.toml --capture dangling --trace here/later", "both"),
        ("g.toml --capture circle", "circle"),
    ] {
        assert_refused(&folder, arguments, &[word]);
    }
    folder.text("run g.toml --capture /dev/null --trace /dev/null");
}

#[test]
fn every_destination_is_checked_before_the_run() {
    let long = "n".repeat(300);
    let names = ["Y", "\u{e9}", "e\u{301}", &long];
    let buffers = names.map(|name| format!("buffers.'{name}' = {{ type = 'u32', len = 1 }}\n"));
    let folder = Folder::with(&(buffers.concat() + SCALING));
    fs::create_dir(folder.path("folder")).unwrap();
    folder.write("locked", "old");
    let mut permissions = folder.path("locked").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path("locked"), permissions).unwrap();
    for (flags, words) in [
        ("--save-state p --capture p", ["the state", "the capture"]),
        ("--save out --trace out/y.npy", ["`y`", "the trace"]),
        ("--save out --capture out", ["`y`", "as a folder"]),
        ("--save out --output y --output Y", ["`Y`", "case"]),
        (
            "--save . --output \u{e9} --output e\u{301}",
            ["one file", "macOS"],
        ),
        (
            &format!("--save a/b --output {long}"),
            ["cannot write", &long],
        ),
        ("--capture folder", ["cannot write folder", "is a folder"]),
        ("--capture new/", ["cannot write new", "is a folder"]),
        ("--save locked", ["y.npy", "not a folder"]),
        ("--trace locked --overwrite", ["locked", "read-only"]),
    ] {
        assert_refused(&folder, &format!("g.toml {flags}"), &words);
    }
    let error = kernelgraph_wgpu::file::save(folder.path("locked"), b"new").unwrap_err();
    assert!(error.to_string().contains("read-only"), "{error}");
    let (_, warning) = folder.expect(0, "run g.toml --capture p --trace p --overwrite");
    assert!(warning.contains("both be saved to p"), "{warning}");
}

#[cfg(unix)]
#[test]
fn a_failed_save_does_not_stop_the_others() {
    let folder = Folder::with(&format!(
        "buffers.large = {{ type = 'u32', len = 100_000 }}{SCALING}"
    ));
    let (status, message) = folder.shell(
        "ulimit -f 100; kernelgraph run g.toml --output large --output y --save out --save-state state",
    );
    assert_eq!(status, Some(1));
    assert!(
        message.contains("large.npy") && message.contains("2 other files were saved"),
        "{message}"
    );
    assert_eq!(folder.y("--input x=out/y.npy"), [4.0, 8.0, 12.0]);
    assert_eq!(folder.y("--restore-state state"), [2.0, 4.0, 6.0]);
}

#[test]
fn a_capture_holds_no_absolute_path() {
    let folder = Folder::with("");
    let head = HEAD.replace("kernels = {", "kernels = { wait.file = 'lib/ops.wgsl',");
    folder.write("g.toml", head + SCALING);
    fs::create_dir(folder.path("lib")).unwrap();
    folder.write(
        "lib/ops.wgsl",
        "@compute @workgroup_size(2) fn wait(@builtin(local_invocation_index) i: u32) { if i < 2u { workgroupBarrier(); } }",
    );
    let mut command = folder.command("run --output z --capture run.json");
    let output = command.arg(folder.path("g.toml")).output().unwrap();
    assert!(output.status.success());
    let text = fs::read_to_string(folder.path("run.json")).unwrap();
    assert!(!text.contains("déjà vu"), "{text}");
    let capture = kernelgraph_wgpu::capture::Capture::from_json(text.as_bytes()).unwrap();
    let names = [0, 1].map(|index| &capture.shaders[index].name);
    assert!(names[0] != names[1] && names.iter().all(|name| name.ends_with("ops.wgsl")));
    assert!(capture.warnings.concat().contains("ops.wgsl:1"));
}
