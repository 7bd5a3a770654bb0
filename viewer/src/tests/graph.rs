use egui::{Key, Modifiers, Role};
use egui_kittest::kittest::{NodeT, Queryable};

use super::{GRAPH, Session};

/// A graph file with lanes of nodes that each read their own lane and the next.
pub fn stencil(lanes: usize, steps: usize) -> String {
    let mut text = format!(
        "version = 1\noutputs = [\"b{steps}_0\"]\n[kernels]\nnegate.file = \"ops.wgsl\"\n[buffers]\n"
    );
    let cells = |steps| (0..steps).flat_map(move |step| (0..lanes).map(move |lane| (step, lane)));
    for (step, lane) in cells(steps + 1) {
        text += &format!("b{step}_{lane} = {{ type = \"f32\", len = 4 }}\n");
    }
    for (step, lane) in cells(steps) {
        let after = if step > 0 && lane > 0 {
            format!("\"n{}_{}\"", step - 1, lane - 1)
        } else {
            String::new()
        };
        text += &format!(
            "[[nodes]]\nname = \"n{step}_{lane}\"\nkernel = \"negate\"\nthreads = [4]\nkeep = true\nafter = [{after}]\n\
             bind = {{ input = \"b{step}_{lane}\", output = \"b{}_{lane}\" }}\n",
            step + 1
        );
    }
    text
}

#[test]
fn ticking_outputs_changes_the_live_set_and_moves_nothing() {
    let mut session = Session::new();
    assert!(session.has("Node last") && session.has("Node aside, pruned"));
    let place = session.place("Node aside");
    session
        .harness
        .get_by_role_and_label(Role::CheckBox, "z")
        .click();
    session.settle();
    session
        .harness
        .get_by_role_and_label(Role::CheckBox, "y")
        .click();
    session.settle();
    assert!(
        session.has("Node last, pruned")
            && session.has("Node main/first, pruned")
            && session.has("Node aside")
    );
    assert_eq!(session.place("Node aside"), place);

    session.click("Hide pruned nodes");
    assert!(session.has("Node aside") && !session.says("Node last"));
}

#[test]
fn a_selected_node_lights_its_relatives_and_says_why_it_runs() {
    let mut session = Session::new();
    session.click("Node main/second");
    assert!(session.has("Node main/first, upstream") && session.has("Input x, upstream"));
    assert!(session.has("Node last, downstream") && session.has("Result y, downstream"));
    assert!(session.has("Node aside, pruned") && session.has("Path to the output"));
    let first = kernelgraph_wgpu::capture::NodeIndex(0);
    let path: Vec<_> = session
        .capture()
        .path_to_output(first)
        .iter()
        .map(|&node| session.capture()[node].name.clone())
        .collect();
    assert_eq!(path, ["main/first", "main/second", "last"]);

    session.click("Node aside, pruned");
    assert!(session.says("Pruned because it writes nothing that an output needs"));
    session.press(Modifiers::NONE, Key::Escape);
    assert!(session.says("Select a node"));
}

#[test]
fn groups_collapse_and_a_search_opens_them() {
    let mut session = Session::new();
    session.click("Collapse main");
    assert!(session.has("Group main") && !session.says("Node main/"));

    session.press(Modifiers::COMMAND, Key::F);
    session.harness.get_by_label("Search").type_text("SECO");
    session.press(Modifiers::NONE, Key::Enter);
    assert!(session.has("Node main/second") && session.has("Node main/first, upstream"));
}

#[test]
fn the_view_pans_zooms_and_fits() {
    let mut session = Session::new();
    let fitted = session.place("Node main/second");
    session.click("Zoom out");
    assert!(session.place("Node main/second").width() < 0.8 * fitted.width());

    let before = session.place("Node main/second");
    let corner = session.place("Graph canvas").left_top() + egui::vec2(20.0, 20.0);
    session.harness.hover_at(corner);
    session.harness.drag_at(corner);
    session.harness.hover_at(corner + egui::vec2(60.0, 30.0));
    session.harness.drop_at(corner + egui::vec2(60.0, 30.0));
    session.settle();
    assert!(
        (session.place("Node main/second").min - before.min - egui::vec2(60.0, 30.0)).length()
            < 1.0
    );

    session.press(Modifiers::NONE, Key::F);
    assert_eq!(session.place("Node main/second"), fitted);
}

#[test]
fn a_frame_draws_what_is_in_view_and_not_the_whole_graph() {
    let shapes = |side: usize| {
        let mut session = Session::on_text(&stencil(side, side));
        let whole = session.harness.output().shapes.len();
        session.press(Modifiers::COMMAND, Key::F);
        session.harness.get_by_label("Search").type_text("n10_10");
        session.settle();
        session.press(Modifiers::NONE, Key::Enter);
        assert!(session.has("Node n10_10"));
        (whole, session.harness.output().shapes.len())
    };
    let ((_, near_small), (whole_large, near_large)) = (shapes(20), shapes(60));
    assert!(
        near_large < near_small * 3 / 2,
        "{near_small} shapes became {near_large}"
    );
    assert!(whole_large < 1_000, "{whole_large} shapes");
}

#[test]
fn the_kernel_table_sorts_and_says_what_does_not_fit() {
    let mut session = Session::new();
    session.press(Modifiers::NONE, Key::Num2);
    session.click("Sort by Kernel");
    let top = |session: &Session, name: &str| session.place(&format!("Row {name}")).top();
    assert!(
        top(&session, "greedy") < top(&session, "negate")
            && top(&session, "negate") < top(&session, "scale")
    );
    session.click("Sort by Kernel");
    assert!(top(&session, "greedy") > top(&session, "scale"));

    session.click("Row greedy");
    assert!(session.says("4000000") && session.says("fn greedy"));
    let infos: Vec<_> = session
        .capture()
        .devices
        .iter()
        .flat_map(|device| &device.kernels)
        .collect();
    assert!(!infos.is_empty() && infos.iter().all(|info| info.compile_time().is_none()));
}

#[test]
fn a_loop_is_a_group_and_phases_can_be_chosen() {
    let extra = r#"
[[nodes]]
name = "steps"
repeat = 3
nodes = [{ name = "flip", kernel = "negate", bind = { input = "b", output = "y" }, threads = [4] }]

[[nodes]]
name = "reset"
phase = "setup"
clear = "y"
"#;
    let mut session = Session::on_text(&format!("{GRAPH}{extra}"));
    assert!(session.has("Node steps") && session.says("flip") && session.has("Node reset, pruned"));
    session.click("Collapse steps");
    assert!(session.has("Group steps") && !session.says("flip"));

    session
        .harness
        .get_by_role_and_label(Role::ComboBox, "Phase")
        .click();
    session.settle();
    session.click("setup");
    assert!(session.has("Node reset") && session.has("Node last, pruned"));
}

#[test]
fn themes_switch_and_every_control_has_a_name() {
    let mut session = Session::new();
    let theme = session.harness.ctx.theme();
    session.press(Modifiers::NONE, Key::T);
    assert_ne!(session.harness.ctx.theme(), theme);

    session.click("Run");
    for tab in [
        Key::Num1,
        Key::Num2,
        Key::Num3,
        Key::Num4,
        Key::Num5,
        Key::Num6,
    ] {
        session.press(Modifiers::NONE, tab);
        for role in [
            Role::Button,
            Role::CheckBox,
            Role::ComboBox,
            Role::SpinButton,
            Role::TextInput,
            Role::Link,
        ] {
            for control in session.harness.query_all_by_role(role) {
                let name = control.accesskit_node().label().unwrap_or_default();
                assert!(
                    name.chars().any(char::is_alphanumeric),
                    "a {role:?} is named {name:?}"
                );
            }
        }
    }
}
