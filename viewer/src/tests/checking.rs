use egui_kittest::kittest::Queryable;

use super::{SHADER, Session};

#[test]
fn findings_are_marked_and_a_thread_s_values_stand_beside_its_lines() {
    let mut session = Session::new();
    session.click("Check");
    assert!(session.has("No findings"));

    let stray = SHADER.replace("-input[id.x]", "-input[id.x + 1]");
    std::fs::write(session.path("ops.wgsl"), stray).unwrap();
    session.wait_for(|session| session.capture().check.is_none());
    session.click("Check");
    assert!(session.has("1 finding") && session.says("at index 4, and its length is 4"));
    session.click("Go to node main/second");
    assert!(session.says("Node main/second") && session.has("Watch a thread"));

    session.click("Watch");
    assert!(session.says("Source of") && session.has("out of bounds"));
    assert!(session.has("id.x + 1 = 1   input[1] = 4.0   output[0] = -4.0"));
    session.click("Watch this thread");
    assert!(
        session.has("run 0, node main/second, thread (3, 0, 0)") && session.has("id = (3, 0, 0)")
    );

    let saved = String::from_utf8(session.capture().to_json()).unwrap();
    assert!(saved.contains("out_of_bounds") && !saved.contains("vue à"));
}

#[test]
fn a_long_check_can_be_stopped() {
    let mut session = Session::on_text(
        r#"outputs = ["y"]
        kernels.negate.file = "ops.wgsl"
        buffers = { x = { type = "f32", len = 3 }, y = { type = "f32", len = 4 } }
        nodes = [{ repeat = 4000000000, nodes = [{ kernel = "negate", bind = { input = "x", output = "y" }, threads = [4] }] }]"#,
    );
    session.harness.get_by_label("Check").click();
    while !session.says("Checking… 0%") {
        session.harness.step();
    }
    session.click("Stop");
    assert!(session.has("stopped early") && session.has("1 finding"));
}
