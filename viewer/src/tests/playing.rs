use egui::{Key, Modifiers, Role};
use egui_kittest::kittest::Queryable;

use super::Session;
use super::drops::drop_file;

/// After `n` frames `state` holds `100 + n`, `seen` that too, and `runs` the number of the last run.
const GRAPH: &str = r#"outputs = ["state", "runs"]
parameters = { by = 1, pointer = [0.0, 0.0, 0.0, 0.0] }
kernels.add.file = "add.wgsl"
buffers.state = { type = "u32", len = 1, persistent = true }
buffers.seen = { type = "u32", len = 1 }
buffers.runs = { type = "u32", len = 1 }
nodes = [
    { name = "fill", kernel = "add", threads = 1, bind = { total = "state", amount = 100 }, phase = "setup" },
    { name = "grow", kernel = "add", threads = 1, bind = { total = "state", amount = "by" } },
    { name = "note", kernel = "add", threads = 1, bind = { total = "runs", amount = "@run" } },
    { name = "look", copy = { from = "state", to = "seen" } },
]"#;

const ADD: &str = "@group(0) @binding(0) var<storage, read_write> total: array<u32>;
@group(0) @binding(1) var<uniform> amount: u32;
@compute @workgroup_size(1) fn add() { total[0] += amount; }";

fn on(graph: &str) -> Session {
    Session::on(|folder| {
        std::fs::write(folder.join("add.wgsl"), ADD).unwrap();
        std::fs::write(folder.join("graph.toml"), graph).unwrap();
        folder.join("graph.toml").into()
    })
}

fn at_frame(frame: u64) -> Session {
    let mut session = on(GRAPH);
    (0..frame).for_each(|_| session.harness.state_mut().run());
    session.settle();
    assert_at(&session, frame);
    session
}

#[track_caller]
fn assert_at(session: &Session, frame: u64) {
    let found = (
        session.viewer().frame(),
        session.values("state")[0],
        session.values("runs")[0],
    );
    assert_eq!(found, (frame, 100.0 + frame as f64, frame as f64 - 1.0));
}

#[test]
fn each_quick_click_is_a_frame_and_a_reset_starts_again() {
    let mut session = at_frame(5);
    assert!(session.has("frame 5") && !session.says("did not run"));
    session.click("Reset");
    assert_at(&session, 1);
}

#[test]
fn looking_does_not_advance_a_frame() {
    let mut session = at_frame(3);
    session.click_on(Role::CheckBox, "seen");
    assert_eq!(session.values("seen"), [103.0]);
    for name in ["Data tab", "Optimise", "Schedule tab", "Tune", "Check"] {
        session.click(name);
        assert_at(&session, 3);
    }
    for phase in ["setup", "Nodes with no phase"] {
        session.click_on(Role::ComboBox, "Phase");
        session.click(phase);
    }
    session.click("Run");
    assert_at(&session, 4);
    session
        .harness
        .get_by_role_and_label(Role::SpinButton, "by")
        .set_value_accesskit(10.0);
    session.settle();
    assert_eq!(
        (session.viewer().frame(), session.values("state")[0]),
        (4, 113.0)
    );
}

#[test]
fn an_edit_keeps_the_state_or_says_that_it_started_again() {
    let mut session = at_frame(4);
    session.click("Source tab");
    session.retype(&format!("{ADD} "));
    session.press(Modifiers::COMMAND, Key::S);
    drop_file(&mut session, "stray.npy", b"");
    session.retype("broken");
    session.retype(ADD);
    assert_at(&session, 4);
    assert!(!session.says("started again"));

    session.click("graph.toml");
    session.retype(&GRAPH.replace(
        "len = 1 }\nbuffers.runs",
        "len = 1 }\nbuffers.more = { type = 'u32', data = [1] }\nbuffers.runs",
    ));
    assert_at(&session, 4);
    session.retype(&GRAPH.replace("len = 1", "len = 2"));
    assert!(session.says("of state, so that state started again"));
    assert_at(&session, 1);
}

#[test]
fn what_only_a_set_up_phase_writes_follows_an_edit() {
    let graph = GRAPH.replace(
        "total = \"state\", amount = \"by\"",
        "total = \"runs\", amount = 0",
    );
    let mut session = on(&graph);
    session.click("Run");
    session.click("Run");
    std::fs::write(session.path("graph.toml"), graph.replace("100", "200")).unwrap();
    session.wait_for(|session| session.values("state") == [200.0]);
    assert_eq!(session.viewer().frame(), 2);
}

#[test]
fn a_playing_graph_is_not_timed_and_loses_no_frame_to_a_change() {
    let mut session = at_frame(1);
    session.harness.get_by_label("Play").click();
    session.until(|session| session.viewer().frame() > 10);
    assert!(session.capture().run.as_ref().unwrap().spans.is_empty() && session.says(" a second"));
    session
        .harness
        .get_by_role_and_label(Role::CheckBox, "seen")
        .click();
    std::fs::write(session.path("add.wgsl"), format!("// edited\n{ADD}")).unwrap();
    session.until(|session| session.capture().shaders[0].source.starts_with("// edited"));
    let frame = session.viewer().frame();
    session.until(|session| session.viewer().frame() > frame + 10);
    session.press(Modifiers::NONE, Key::Space);
    assert_at(&session, session.viewer().frame());
    assert_eq!(session.values("seen"), session.values("state"));
    assert!(session.has("Play") && session.says("Timeline from"));
}

#[test]
fn a_long_run_is_cancelled_and_the_state_is_as_before_it() {
    let endless = "{ repeat = 'turns', nodes = [{ kernel = 'add', threads = 1, bind = { total = 'state', amount = 1 } }] },\n    { name = \"look\"";
    let graph = GRAPH.replace("{ name = \"look\"", endless).replace(
        "kernels.add",
        "counts.turns = { value = 0, max = 4000000000 }\nkernels.add",
    );
    let mut session = on(&graph);
    let set = |session: &Session, turns| {
        session
            .harness
            .get_by_role_and_label(Role::SpinButton, "turns")
            .set_value_accesskit(turns)
    };
    session.click("Run");
    session.click("Run");
    set(&session, 4e9);
    session.until(|session| session.has("Cancel"));
    session.click("Cancel");
    assert!(session.viewer().problem().is_none() && session.capture().run.is_none());
    set(&session, 0.0);
    session.settle();
    session.click("Run");
    assert_at(&session, 3);
}

#[test]
fn the_pointer_over_a_picture_drives_a_parameter() {
    let mut session = on(&GRAPH.replace("len = 1", "len = 100"));
    for name in ["Run", "Data tab", "Image"] {
        session.click(name);
    }
    let area = session.place("Image of state");
    let (start, pixel) = (area.center(), area.size().min_elem() / 10.0);
    let pointer = |session: &Session| {
        session
            .capture()
            .parameters
            .iter()
            .find(|it| it.name == "pointer")
            .unwrap()
            .numbers
            .clone()
    };
    session.harness.hover_at(start);
    session.harness.drag_at(start);
    session.settle();
    assert_eq!(pointer(&session), [5.0, 5.0, 0.0, 0.0]);
    let end = start + egui::vec2(2.0, -1.0) * pixel;
    session.harness.hover_at(end);
    session.harness.step();
    let parameter = session
        .capture()
        .parameters
        .iter()
        .find(|it| it.name == "pointer")
        .unwrap();
    assert_eq!(
        session.viewer().view().shared.numbers(parameter),
        [7.0, 4.0, 2.0, -1.0]
    );
    session.harness.drop_at(end);
    session.settle();
    assert_eq!(pointer(&session), [7.0, 4.0, 0.0, 0.0]);
    assert_at(&session, 1);
}

#[test]
fn a_field_shows_the_file_s_new_value_while_playing() {
    let mut session = at_frame(1);
    let field = |session: &Session| {
        session
            .harness
            .get_by_role_and_label(Role::SpinButton, "by")
            .value()
            .unwrap()
    };
    session.harness.state_mut().play();
    session
        .harness
        .get_by_role_and_label(Role::SpinButton, "by")
        .set_value_accesskit(7.0);
    session.until(|session| field(session) == "7");
    std::fs::write(
        session.path("graph.toml"),
        GRAPH.replace("by = 1", "by = 2"),
    )
    .unwrap();
    session.until(|session| field(session) == "2");
}

#[test]
fn a_reset_and_a_step_at_once_are_both_made() {
    let mut session = at_frame(5);
    session.harness.state_mut().reset();
    session.harness.state_mut().run();
    session.settle();
    assert_at(&session, 2);
}
