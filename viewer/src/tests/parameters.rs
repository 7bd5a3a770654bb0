use egui::{Key, Modifiers, Role};
use egui_kittest::kittest::Queryable;

use super::{GRAPH, Session};

fn with_gain(gain: &str) -> Session {
    Session::on_text(&GRAPH.replace("gain = 2.0", &format!("gain = {gain}")))
}

fn gain(session: &Session) -> f64 {
    session.capture().parameters[0].numbers[0]
}

fn shown(session: &Session) -> String {
    session
        .harness
        .get_by_role_and_label(Role::SpinButton, "gain")
        .value()
        .unwrap()
}

#[test]
fn a_click_in_a_field_and_out_again_changes_nothing() {
    for text in ["1e-7", "0.123456789012", "-3e20"] {
        let mut session = with_gain(text);
        assert_eq!(shown(&session), text);
        session.click_on(Role::SpinButton, "gain");
        session.click("Kernels tab");
        assert_eq!(gain(&session), text.parse::<f64>().unwrap());
        assert!(session.capture().run.is_none() && !session.has("Put gain back"));
    }
}

#[test]
fn the_shader_s_type_decides_whether_a_number_is_whole() {
    let mut session = with_gain("2");
    assert!(!session.capture().parameters[0].whole);
    session.click_on(Role::SpinButton, "gain");
    session.harness.event(egui::Event::Text("2.5".to_owned()));
    session.press(Modifiers::NONE, Key::Enter);
    assert_eq!(
        (&*shown(&session), gain(&session), session.values("y")[0]),
        ("2.5", 2.5, -25.0)
    );
}

#[test]
fn a_drag_goes_in_proportion_and_can_be_put_back() {
    let mut session = with_gain("0.0004");
    let start = session
        .harness
        .get_by_role_and_label(Role::SpinButton, "gain")
        .rect()
        .center();
    let end = start - egui::vec2(10.0, 0.0);
    session.harness.hover_at(start);
    session.harness.drag_at(start);
    session.harness.hover_at(end);
    session.harness.drop_at(end);
    session.settle();
    assert!(
        (0.00035..0.00039).contains(&gain(&session)),
        "{}",
        gain(&session)
    );
    session.click("Put gain back");
    assert_eq!(gain(&session), 0.0004);
}
