//! A saved state comes back whole, yields to new data, or is refused.

use kernelgraph_wgpu::SavedState;

use crate::{Folder, HEAD, repository};

const AGAIN: &str = "--restore-state s --save-state s";

/// Each run adds 1 to the first element of `y`, which is declared as given.
fn counting(y: &str) -> String {
    format!(
        "{HEAD}buffers.y = {{ {y} }}
        nodes = [{{ kernel = 'add', bind = {{ output = 'y', amount = 1 }}, threads = 1 }}]"
    )
}

fn with_batches(y: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("g.toml", counting(y));
    for (name, values) in [
        ("ten", &[10_f32][..]),
        ("zero", &[0.0]),
        ("two", &[7.0, 8.0]),
    ] {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        folder.write(&format!("{name}.bin"), Vec::from_iter(bytes));
    }
    folder
}

#[test]
fn new_contents_win_and_repeated_ones_lose_no_progress() {
    for own in ["data = [0]", "file = 'zero.bin'"] {
        let folder = with_batches(&format!("type = 'f32', {own}"));
        let resume = |input: &str| folder.y(&format!("{AGAIN}{input}"));
        assert_eq!(folder.y("--save-state s"), [1.0]);
        assert_eq!(resume(""), [2.0]);
        assert_eq!(resume(" --input y=zero.bin"), [3.0], "the same contents");
        assert_eq!(resume(" --input y=ten.bin"), [11.0], "a new input");
        assert_eq!(resume(" --input y=ten.bin"), [12.0], "the same command");
        assert_eq!(resume(""), [13.0], "the graph's data is as it was");
        assert_eq!(resume(" --input y=ten.bin"), [14.0], "still that input");
        assert_eq!(resume(""), [15.0]);
        assert_eq!(resume(" --input y=zero.bin"), [1.0], "back to the start");
        folder.write("g.toml", counting("type = 'f32', data = [50]"));
        let summary = folder.text(&format!("run g.toml {AGAIN}"));
        assert!(summary.contains("given now for `y`"), "{summary}");
        assert_eq!(resume(""), [52.0], "edited data wins once");
        assert_eq!(resume(" --input y=two.bin"), [8.0, 8.0], "another size");
    }
}

#[test]
fn an_input_replaces_a_file_that_is_missing_or_a_buffer_with_no_data() {
    for own in ["file = 'gone.bin'", "len = 1, persistent = true", "len = 1"] {
        let folder = with_batches(&format!("type = 'f32', {own}"));
        assert_eq!(folder.y("--input y=zero.bin --save-state s"), [1.0]);
        assert_eq!(folder.y(&format!("--input y=zero.bin {AGAIN}")), [2.0]);
        assert_eq!(folder.y(&format!("--input y=ten.bin {AGAIN}")), [11.0]);
    }
}

#[test]
fn an_input_that_no_node_read_is_saved_too() {
    let folder = with_batches("type = 'f32', len = 1");
    let unread = "buffers.w = { type = 'f32', data = [0] }
        textures.t = { format = 'r32float', size = [2, 1], mips = true, data = [0, 0] }";
    folder.write("g.toml", counting("type = 'f32', len = 1") + "\n" + unread);
    for devices in ["", " --device 0 --device 0"] {
        folder.y(&format!(
            "--input w=ten.bin --input t=two.bin --save-state s{devices}"
        ));
        folder.y(&format!("{AGAIN}{devices}"));
        let report = folder.json("run g.toml --restore-state s --output w --output t");
        let expected = serde_json::json!({ "w": [10.0], "t": [7.0, 8.0] });
        assert_eq!(report["outputs"], expected);
    }
}

#[test]
fn another_type_or_shape_is_refused() {
    let folder = Folder::with("");
    let declare = |y: &str| folder.write("g.toml", format!("outputs = ['y']\n{y}"));
    let buffer = |keys: &str| format!("buffers.y = {{ {keys} }}");
    let texture = |keys: &str| format!("textures.y = {{ persistent = true, {keys} }}");
    let data = |keys: &str| buffer(&format!("data = [1, 2, 3, 4, 5, 6], {keys}"));
    for (saved, shown, others) in [
        (
            data("type = 'u32', shape = [3, 2]"),
            "u32 [3, 2]",
            [
                data("type = 'u32', shape = [2, 3]"),
                data("type = 'f32', shape = [3, 2]"),
                data("type = 'i32', shape = [3, 2]"),
            ],
        ),
        (
            texture("format = 'r32uint', size = [3, 2]"),
            "r32uint 2d [3, 2, 1, 1]",
            [
                texture("format = 'r32uint', size = [2, 3]"),
                texture("format = 'rgba8unorm', size = [3, 2]"),
                buffer("type = 'u32', shape = [2, 3], persistent = true"),
            ],
        ),
    ] {
        declare(&saved);
        folder.y("--save-state s");
        for other in others {
            declare(&other);
            let message = folder.error("run g.toml --restore-state s");
            assert!(
                message.contains("`y`") && message.contains(shown),
                "{message}"
            );
        }
    }
}

#[test]
fn version_1_yields_to_inputs_alone() {
    let folder = with_batches("type = 'f32', data = [50]");
    let number = u64::to_le_bytes;
    let (name, contents) = (b"y", 5_f32.to_le_bytes());
    let parts: [&[u8]; 7] = [
        b"KGSTATE\0",
        &number(1),
        &number(1),
        &number(1),
        name,
        &number(4),
        &contents,
    ];
    folder.write("s", parts.concat());
    assert_eq!(folder.y("--restore-state s --input y=ten.bin"), [11.0]);
    assert_eq!(folder.y(AGAIN), [6.0]);
    assert_eq!(folder.y(AGAIN), [7.0]);
}

#[test]
fn any_flipped_bit_is_refused() {
    let stored = std::fs::read(repository("cli/tests/version-2/state.bin")).unwrap();
    assert_eq!(SavedState::from_bytes(&stored).unwrap().to_bytes(), stored);
    for bit in 0..stored.len() * 8 {
        let mut bytes = stored.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(SavedState::from_bytes(&bytes).is_err(), "bit {bit}");
    }
}
