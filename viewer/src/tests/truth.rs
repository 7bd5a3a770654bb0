use egui::Role;
use kernelgraph_wgpu::capture::NodeIndex;

use super::{GRAPH, Session};
use crate::model::Model;

const LOOP: &str = r#"outputs = ["even", "y"]
counts.steps = { value = 150, max = 1000 }
kernels.negate.file = "ops.wgsl"
buffers.even = { type = "f32", len = 4, persistent = true }
buffers.table = { type = "f32", len = 4, persistent = true }
buffers.odd = { type = "f32", len = 4 }
buffers.y = { type = "f32", len = 4 }
nodes = [
    { name = "fill", clear = "table", phase = "setup" },
    { name = "spread", repeat = "steps", nodes = [
        { name = "there", kernel = "negate", threads = 4, bind = { input = "even", output = "odd" } },
        { name = "back", kernel = "negate", threads = 4, bind = { input = "odd", output = "even" } },
    ] },
    { name = "after", kernel = "negate", threads = 4, bind = { input = "even", output = "odd" }, keep = true },
    { name = "look", kernel = "negate", threads = 4, bind = { input = "table", output = "y" } },
]"#;

fn model(session: &Session) -> &Model {
    session.viewer().view().model().unwrap()
}

#[test]
fn a_fused_dispatch_is_ranked_as_one_thing_until_its_nodes_are_timed_apart() {
    let mut session = Session::new();
    session.click("Run");
    let (timing, run) = (
        model(&session).timing.as_ref().unwrap(),
        session.capture().run.as_ref().unwrap(),
    );
    let span = run.spans.iter().find(|it| it.nodes.len() == 3).unwrap();
    assert_eq!(
        (timing.timed.len(), timing.most(), timing.critical_seconds),
        (1, span.seconds, span.seconds)
    );
    assert!(
        model(&session)
            .timed(NodeIndex(1))
            .unwrap()
            .describe()
            .ends_with("for 3 nodes")
    );
    assert!(
        model(&session).groups.list[0].seconds.is_none()
            && timing.kernel_seconds.iter().all(Option::is_none)
    );
    assert!(session.has("main/first + main/second + last"));
    session.click("Time the nodes apart");
    assert_eq!(model(&session).timing.as_ref().unwrap().timed.len(), 3);
    assert!(model(&session).groups.list[0].seconds.is_some());
}

#[test]
fn a_loop_counts_each_turn_and_says_what_it_carries() {
    let mut session = Session::on_text(LOOP);
    session.click("Optimise");
    session.click("Run");
    assert!(session.has("302"));
    assert!(
        model(&session)
            .timed(NodeIndex(2))
            .unwrap()
            .describe()
            .ends_with("sum of 150")
    );
    assert_eq!(
        model(&session).summary(NodeIndex(1)),
        "repeat × steps · carries even"
    );
    session.click("Node spread");
    assert!(session.has("Each turn hands to the next"));
    egui_kittest::kittest::Queryable::get_by_role_and_label(
        &session.harness,
        Role::SpinButton,
        "steps",
    )
    .set_value_accesskit(10.0);
    session.click("Schedule tab");
    assert!(session.says("dispatches in a run: 22") && session.has("10 ×"));
}

#[test]
fn every_input_and_output_is_drawn() {
    let mut session = Session::on_text(LOOP);
    assert!(
        ["Input table", "Input even", "Result even", "Result y"]
            .iter()
            .all(|it| session.has(it))
    );
    session.click("Node look");
    assert!(session.has("Node fill, pruned, upstream"));
    let session = Session::on_text(
        "outputs = ['x']\nbuffers.x = { type = 'i32', data = [2, 1] }\nnodes = [{ primitive = 'sort', bind = { keys = 'x' } }]",
    );
    assert!(session.has("Input x") && session.has("Result x"));
}

#[test]
fn upstream_follows_only_data() {
    let mut session =
        Session::on_text(&GRAPH.replace("name = \"aside\"", "name = \"aside\"\nafter = ['last']"));
    session.click("Node aside, pruned");
    assert!(session.has("Input x, upstream") && session.has("Node last"));
}

#[test]
fn batched_nodes_are_not_listed_as_apart_and_packed_buffers_have_their_places() {
    let outputs = Vec::from_iter((0..40).map(|lane| format!("b2_{lane}")));
    let graph = super::graph::stencil(40, 2).replace("after = [", "# [");
    let mut session = Session::on_text(&graph.replace("[\"b2_0\"]", &format!("{outputs:?}")));
    session.click("Run");
    let (model, capture) = (model(&session), session.capture());
    for nodes in model
        .left_apart
        .iter()
        .map(|&at| &capture.refusals[at].nodes)
    {
        assert!(
            nodes.len() < 2
                || !capture
                    .dispatches
                    .iter()
                    .any(|it| nodes.iter().all(|node| it.nodes.contains(node)))
        );
    }
    let packed = (0..capture.resources.len())
        .filter(|&at| capture.resources[at].offset.is_some() && capture.resources[at].output);
    let places = Vec::from_iter(packed.map(|at| {
        crate::panels::resources::memory(model, kernelgraph_wgpu::capture::ResourceIndex(at))
    }));
    assert!(
        places.len() > 1 && std::collections::BTreeSet::from_iter(&places).len() == places.len(),
        "{places:?}"
    );
}

#[test]
fn a_node_whose_kernel_does_not_fit_is_marked_and_the_reason_comes_first() {
    let mut session = Session::on_text(&GRAPH.replace(
        "\"aside\"\nkernel = \"negate\"",
        "\"aside\"\nkernel = \"greedy\"",
    ));
    session.click("Node aside, pruned, does not fit");
    assert!(session.says("Its kernel does not fit"));
    session.click("Kernels tab");
    session.click("Row greedy");
    let reasons = egui_kittest::kittest::Queryable::get_all_by_label_contains(
        &session.harness,
        "It does not fit",
    );
    assert!(
        reasons
            .into_iter()
            .all(|it| it.rect().top() < session.place("Bindings").top())
    );
}

#[test]
fn an_override_shows_its_value() {
    let shader =
        "override SIDE = 8u; override AREA = SIDE * SIDE; @compute @workgroup_size(AREA) fn k() {}";
    let mut session = Session::on_text(&format!(
        "kernels.k = {{ source = '{shader}', overrides.SIDE = 3 }}"
    ));
    session.click("Row k");
    assert!(session.has("3") && session.has("9, its default"));
}
