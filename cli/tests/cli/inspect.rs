//! The commands that run nothing.

use serde_json::json;

use crate::{Folder, SCALING};

#[test]
fn plan_lists_nodes_edges_and_reasons() {
    let folder = Folder::with(SCALING);
    let plan = folder.json("plan g.toml");
    assert_eq!(
        [&plan["live"], &plan["pruned"], &plan["edges"]],
        [&json!(["scale#0"]), &json!(["triple"]), &json!([])]
    );
    let plan = folder.json("plan g.toml --output z");
    assert_eq!(
        [&plan["edges"], &plan["waves"]],
        [
            &json!([["scale#0", "triple"]]),
            &json!([["scale#0"], ["triple"]])
        ]
    );
    assert_eq!(
        plan["rewrites"]["dispatches"][0]["lanes"],
        json!([["scale#0", "triple"]])
    );
    assert!(folder.text("plan g.toml").contains("writes the output `y`"));
    assert!(folder.text("plan g.toml --dot").starts_with("digraph"));
    assert!(
        folder
            .text("plan g.toml --output z --wgsl")
            .contains("@compute")
    );
}

#[test]
fn info_has_an_entry_for_each_kernel_and_device() {
    let folder = Folder::with(SCALING);
    let devices = folder.json("devices");
    assert_eq!(devices[0]["index"], 0);
    assert_eq!(
        folder.json("info g.toml").as_array().unwrap().len(),
        3 * devices.as_array().unwrap().len()
    );

    let entry = folder.json("info ops.wgsl --device 0 --kernel add")[0].take();
    assert_eq!(
        [
            &entry["device"],
            &entry["workgroup_size"],
            &entry["supported"]
        ],
        [&devices[0]["name"], &json!([1, 1, 1]), &json!(true)]
    );
    let bindings: Vec<_> = entry["bindings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|binding| [&binding["name"], &binding["access"]])
        .collect();
    assert_eq!(bindings, [["output", "read_write"], ["amount", "read"]]);
}

#[test]
fn info_says_why_a_kernel_does_not_run_and_where_a_shader_is_wrong() {
    let folder = Folder::with("");
    folder.write(
        "mixed.wgsl",
        "override W: u32;
        var<workgroup> big: array<f32, 1000000>;
        @fragment fn paint() -> @location(0) vec4f { return vec4f(); }
        @compute @workgroup_size(W) fn open() {}
        @compute @workgroup_size(1) fn greedy() { big[0] = 1.0; }",
    );
    let table = folder.text("info mixed.wgsl");
    assert!(
        table.contains("W (no value)")
            && table.contains("needs 4000000")
            && !table.contains("paint"),
        "{table}"
    );
    folder.write("bad.wgsl", "\nfn f() { let a = b; }");
    let message = folder.error("info bad.wgsl");
    assert!(
        message.contains("bad.wgsl:2:18") && message.contains('^'),
        "{message}"
    );
}

#[test]
fn completions_and_the_schema_print() {
    let folder = Folder::with("");
    assert!(folder.text("completions bash").contains("--no-optimize"));
    assert!(serde_json::from_str::<serde_json::Value>(&folder.text("schema")).unwrap()["properties"]["nodes"].is_object());
}
