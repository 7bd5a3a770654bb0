//! Each kind of node and resource, from a file to its values.

use serde_json::json;

use crate::Folder;

#[test]
fn blocks_nest_and_stop() {
    let folder = Folder::with(
        r#"counts.rounds = { value = 3, max = 10 }
        buffers = { y = { type = "f32", len = 1 }, left = { type = "u32", data = [4] } }
        [[nodes]]
        while = "left"
        repeat = 100_000
        nodes = [
            { kernel = "count_down", bind = { counter = "left" }, threads = 1 },
            { repeat = "rounds", nodes = [{ kernel = "add", bind = { output = "y", amount = 1 }, threads = 1 }] },
            { if = "left", nodes = [{ kernel = "add", bind = { output = "y", amount = 100 }, threads = 1 }] },
        ]"#,
    );
    assert_eq!(folder.y(""), [312.0]);
    assert_eq!(folder.y("--set rounds=0"), [300.0]);
    assert!(
        folder
            .error("run g.toml --set rounds=11")
            .contains("0 to 10")
    );
}

#[test]
fn ranges_clear_copy_and_launch_indirectly() {
    let folder = Folder::with(
        r#"buffers.x = { type = "f32", data = [1, 2, 3, 4] }
        buffers.y = { type = "f32", len = 5 }
        buffers.counts = { type = "u32", data = [9, 2, 1, 1] }
        nodes = [
            { copy = { from = "x", to = "y[1..]" } },
            { clear = "y[2..4]" },
            { kernel = "add", bind = { output = "y", amount = "x.len * 10" }, indirect = "counts[1..]" },
        ]"#,
    );
    assert_eq!(folder.y(""), [40.0, 41.0, 0.0, 0.0, 4.0]);
}

#[test]
fn arrays_and_volumes_copy_to_buffers() {
    for size in ["size = [3, 1], layers = 2", "size = [3, 1, 2]"] {
        let folder = Folder::with(&format!(
            "textures.t = {{ format = 'r32float', {size}, data = [1, 2, 3, 4, 5, 6] }}
            buffers.y = {{ type = 'f32', len = 't.len' }}
            nodes = [{{ copy = {{ from = 't', to = 'y' }} }}]"
        ));
        assert_eq!(folder.y(""), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }
}

#[test]
fn the_photo_example_compiles_only_what_is_asked_for() {
    let folder = Folder::with("");
    folder.write(
        "photo.toml",
        include_str!("../../../examples/photo/photo.toml"),
    );
    folder.write(
        "photo.wgsl",
        include_str!("../../../examples/photo/photo.wgsl"),
    );
    let picture = image::GrayImage::from_fn(333, 7, |x, _| [if x < 111 { 10 } else { 200 }].into());
    picture.save(folder.path("in.png")).unwrap();

    let report = folder.json("run photo.toml --input photo=in.png --output histogram");
    assert_eq!(report["stats"]["compiled"], json!(["luma", "count"]));
    let histogram = &report["outputs"]["histogram"];
    assert_eq!([&histogram[10], &histogram[200]], [111 * 7, 222 * 7]);

    folder.text("run photo.toml --input photo=in.png --save out");
    let saved = |name: &str| {
        image::open(folder.path(&format!("out/{name}.png")))
            .unwrap()
            .into_luma8()
    };
    assert_eq!(
        saved("equalized"),
        image::GrayImage::from_fn(333, 7, |x, _| [if x < 111 { 85 } else { 255 }].into())
    );
    let thumbnail = saved("thumbnail");
    assert_eq!(
        (
            thumbnail.dimensions(),
            thumbnail[(0, 0)].0,
            thumbnail[(159, 2)].0
        ),
        ((160, 3), [10], [200])
    );
}

#[test]
fn the_starter_runs() {
    let folder = Folder::with("");
    folder.text("new hello");
    assert_eq!(folder.output("run hello/graph.toml", "total"), [12.0]);
    assert!(folder.error("new hello").contains("exists"));
}

/// A package cannot reach outside its folder, so the viewer has copies.
#[test]
fn the_viewer_carries_the_examples_as_they_are() {
    let photo = ["photo.toml", "photo.wgsl", "rocket.jpg"].map(|name| ("examples/photo", name));
    let fluid = ["fluid.toml", "grid.wgsl"].map(|name| ("examples/fluid", name));
    for (folder, name) in photo.into_iter().chain(fluid) {
        let [original, copy] = [folder, "viewer/assets/examples"]
            .map(|folder| std::fs::read(crate::repository(folder).join(name)).unwrap());
        assert!(original == copy, "copy {name} to viewer/assets/examples");
    }
}
