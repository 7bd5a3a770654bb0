//! `run --tune`, the cache of its choices, and the files that it saves.

use kernelgraph_wgpu::Tuning;

use crate::{Folder, files_under, formats::fixture};

/// Two steps that each add an element's neighbour to it.
const STEPS: &str = r#"
outputs = ["y"]
constants.len = 4096
buffers.y = { type = "u32", len = "len", persistent = true }
buffers.t = { type = "u32", len = "len" }
kernels.step.source = """
@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(64) fn step(@builtin(global_invocation_id) id: vec3u) { o[id.x] = a[id.x] + a[id.x ^ 1u] + 1u; }"""
nodes = [
    { kernel = "step", bind = { a = "y", o = "t" }, threads = ["len"] },
    { kernel = "step", bind = { a = "t", o = "y" }, threads = ["len"] },
]"#;

const TUNE: &str = "--tune --tune-budget 0.5";
const MEASURED: &str = "for the defaults (kept)";

fn folder() -> Folder {
    let folder = Folder::with("");
    folder.write("g.toml", STEPS);
    folder
}

/// Whether `plan` finds a choice for the first device.
fn is_tuned(folder: &Folder, flags: &str) -> bool {
    let arguments = format!("plan g.toml --device 0 {flags}");
    folder.text(arguments.trim_end()).contains(MEASURED)
}

#[test]
fn a_choice_is_cached_until_it_is_stale_or_damaged() {
    let folder = folder();
    assert!(!is_tuned(&folder, ""));
    let report = folder.json(&format!("run g.toml --device 0 {TUNE}"));
    assert!(report["stats"]["candidates"].as_u64() >= Some(1));
    assert_eq!(report["outputs"]["y"][0], 3);
    assert!(is_tuned(&folder, ""));
    assert!(!is_tuned(&folder, "--set len=8192") && !is_tuned(&folder, "--exact"));

    let [file] = &files_under(&folder.path("cache/tunings"))[..] else {
        panic!("one choice makes one file");
    };
    let whole = std::fs::read(file).unwrap();
    std::fs::write(file, &whole[..whole.len() / 2]).unwrap();
    assert!(!is_tuned(&folder, ""));
    assert_eq!(folder.y("--device 0"), [3.0; 4096]);
}

#[test]
fn a_saved_tuning_is_used_only_where_it_fits() {
    let folder = folder();
    folder.y(&format!(
        "--device 0 {TUNE} --no-cache --save-tuning t.json"
    ));
    assert!(!is_tuned(&folder, "") && is_tuned(&folder, "--tuning t.json"));
    let json = std::fs::read_to_string(folder.path("t.json")).unwrap();
    folder.write(
        "t.json",
        format!("\u{feff}{}", json.replace(",\"", ",\r\n  \"")),
    );
    let note = "the tuning has no choice";
    let run = |flags| folder.expect(0, &format!("run g.toml --device 0 --tuning t.json{flags}"));
    assert!(!run("").0.contains(note) && run(" --set len=128").0.contains(note));

    folder.write("t.json", "{");
    assert!(run("").1.contains("t.json is ignored"));
    let add_to = |file: &str| format!("run g.toml {TUNE} --tuning {file} --save-tuning {file}");
    assert!(folder.error(&add_to("t.json")).contains("--overwrite"));
    folder.text(&add_to("new.json"));
    assert!(
        folder
            .error("run g.toml --tuning none.json")
            .contains("cannot read none.json")
    );
    assert!(
        folder
            .error("run g.toml --tune --save-tuning g.toml")
            .contains("would replace")
    );
    assert!(
        folder
            .error("plan g.toml --tuning t.json")
            .contains("--device")
    );
    assert!(
        folder
            .expect(2, "run g.toml --tune --tune-budget nan")
            .1
            .contains("seconds")
    );
}

#[test]
fn tuning_leaves_a_restored_state_as_it_was() {
    let folder = folder();
    folder.y("--save-state job");
    assert_eq!(
        folder.y(&format!("--restore-state job {TUNE}")),
        [15.0; 4096]
    );
}

#[test]
fn version_1_of_a_tuning_opens() {
    let json = std::fs::read(fixture("tuning.json")).unwrap();
    let tuning = Tuning::from_json(&json).unwrap();
    assert!(tuning.candidates() > 1);
    assert_eq!(Tuning::from_json(&tuning.to_json()).unwrap(), tuning);
}

#[test]
fn a_stage_that_might_loop_for_ever_on_zeros_is_not_tuned() {
    let folder = Folder::with("");
    folder.write(
        "g.toml",
        r#"outputs = ["y"]
        buffers = { stride = { type = "u32", len = 1 }, y = { type = "u32", len = 1 } }
        kernels.set.source = "@group(0) @binding(0) var<storage, read_write> o: u32; @compute @workgroup_size(1) fn set_it() { o = 4u; }"
        kernels.count.source = """@group(0) @binding(0) var<storage> a: u32; @group(0) @binding(1) var<storage, read_write> o: u32;
            @compute @workgroup_size(1) fn count() { for (var i = 0u; i < 100u; i += a) { o++; } }"""
        nodes = [
            { kernel = "set", bind = { o = "stride" }, threads = [1], device = 0 },
            { kernel = "count", bind = { a = "stride", o = "y" }, threads = [1], device = 1 },
        ]"#,
    );
    assert_eq!(folder.y(&format!("--device 0 --device 0 {TUNE}")), [25.0]);
}

#[test]
fn each_timed_run_starts_anew_where_data_decides_the_work() {
    let folder = Folder::with("");
    folder.write(
        "g.toml",
        r#"outputs = ["y"]
        buffers = { counts = { type = "u32", data = [1, 1, 1] }, y = { type = "u32", len = 1 } }
        kernels.grow.source = "@group(0) @binding(0) var<storage, read_write> o: array<u32>; @compute @workgroup_size(1) fn grow() { o[0] *= 300u; }"
        kernels.count.source = "@group(0) @binding(0) var<storage, read_write> o: atomic<u32>; @compute @workgroup_size(1) fn count() { atomicAdd(&o, 1u); }"
        nodes = [
            { kernel = "grow", bind = { o = "counts" }, threads = [1] },
            { kernel = "count", bind = { o = "y" }, indirect = "counts" },
        ]"#,
    );
    assert_eq!(folder.y(TUNE), [300.0]);
}
