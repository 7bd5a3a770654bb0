use super::Session;

const GRAPH: &str = r#"outputs = ["bodies"]
kernels.step.file = "step.wgsl"
buffers.bodies = { type = "step::Body", len = 2, persistent = true }
buffers.moved = { type = "step::Body", len = "bodies.len" }
nodes = [
    { name = "step", kernel = "step", bind = { bodies = "bodies", moved = "moved" }, threads = ["bodies.len"] },
    { name = "flip", swap = ["bodies", "moved"] },
]"#;

const STEP: &str = "#include \"speed.inc\"
struct Body { place: vec2f, age: u32 }
@group(0) @binding(0) var<storage> bodies: array<Body>;
@group(0) @binding(1) var<storage, read_write> moved: array<Body>;
@compute @workgroup_size(1) fn step(@builtin(global_invocation_id) id: vec3u) {
    moved[id.x] = Body(bodies[id.x].place + SPEED, bodies[id.x].age + 1u);
}";

fn running() -> Session {
    let mut session = Session::on(|folder| {
        for (name, text) in [
            ("graph.toml", GRAPH),
            ("step.wgsl", STEP),
            ("speed.inc", "#define SPEED 0.5"),
        ] {
            std::fs::write(folder.join(name), text).unwrap();
        }
        folder.join("graph.toml").into()
    });
    session.click("Run");
    session
}

#[test]
fn saving_an_included_file_reloads_the_graph() {
    let mut session = running();
    std::fs::write(session.path("speed.inc"), "#define SPEED 4.0").unwrap();
    session.wait_for(|session| session.values("bodies")[0] == 4.0);
}

#[test]
fn the_table_shows_fields_and_the_schedule_shows_swaps() {
    let mut session = running();
    session.click("Schedule tab");
    assert!(session.says("flip is renamed away"));
    session.click("Data tab");
    assert!(session.has("element: place[0], place[1], age") && session.has("1: 0.5, 0.5, 1"));
}

#[test]
fn a_resource_is_resized_and_keeps_its_contents() {
    let mut session = running();
    session.click("Run");
    session.click("Resources tab");
    session.click("Row moved");
    assert!(session.says("follows another resource"));
    session.click("Row bodies");
    egui_kittest::kittest::Queryable::get_by_label(&session.harness, "Axis 0").focus();
    session.settle();
    session.press(egui::Modifiers::NONE, egui::Key::ArrowUp);
    session.click("Resize");
    std::fs::write(session.path("step.wgsl"), format!("{STEP} // edited")).unwrap();
    session.wait_for(|session| {
        session
            .capture()
            .shaders
            .iter()
            .any(|it| it.source.ends_with("edited"))
    });
    session.click("Run");
    assert_eq!(
        session.values("bodies"),
        [1.5, 1.5, 3.0, 1.5, 1.5, 3.0, 1.0, 1.0, 2.0]
    );
}

#[test]
fn a_primitive_shows_its_operands_and_its_dispatches() {
    let mut session = Session::on(|folder| {
        let graph = r#"outputs = ["x"]
            buffers.x = { type = "i32", data = [3, -1, 2] }
            nodes = [{ name = "order", primitive = "sort", bind = { keys = "x" } }]"#;
        std::fs::write(folder.join("graph.toml"), graph).unwrap();
        folder.join("graph.toml").into()
    });
    session.click("Run");
    assert_eq!(session.values("x"), [-1.0, 2.0, 3.0]);
    let node = session.capture().nodes[0].clone();
    assert_eq!(
        (&*node.summary, node.uses[0].binding.as_deref()),
        ("sort · 3 items", Some("keys"))
    );
    session.click("Schedule tab");
    assert!(session.says("order: scatter") && session.says("built in"));
    let capture = session.capture();
    let timing = crate::model::Timing::new(capture).unwrap();
    let steps: f64 = timing.dispatches.iter().map(|it| it.unwrap().seconds).sum();
    assert!((steps - timing.most()).abs() < 1e-9);
}
