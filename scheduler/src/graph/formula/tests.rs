use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::{Graph, Value, fields};

fn graph() -> Graph {
    let mut graph = Graph::new();
    graph.buffer::<f32>("x", 1000);
    graph.buffer::<f32>("my données", 1000);
    graph.parameter("view", fields! { size: [640, 25] });
    graph
}

fn value(text: &str) -> Result<f64, String> {
    let graph = graph();
    let formula = graph.data().parse(text).map_err(|it| it.to_string())?;
    graph.data().evaluate(&formula)
}

#[test]
fn follows_the_usual_precedence() {
    for (text, expected) in [
        ("1 + 2 * 3", 7.0),
        ("(1 + 2) * 3", 9.0),
        ("10 - 4 - 3", 3.0),
        ("7 / 2", 3.5),
        ("-7 // 2", -4.0),
        ("-7 % 4", 1.0),
        ("1 << 2 + 1", 8.0),
        ("427 >> 2", 106.0),
        ("1e-3*1_000", 1.0),
        ("ceil(x.len / 256)", 4.0),
        ("max(1, view.size[1], 3)", 25.0),
        ("`my données`.len", 1000.0),
        ("-Infinity", f64::NEG_INFINITY),
        ("1 << 2 < 5", 1.0),
        ("2 <= 2 == 3 >= 4", 0.0),
        ("1 > 2 || 3 != 4 && !0", 1.0),
        ("select(10, 20, x.len % 64 == 0)", 10.0),
        ("select(5, 1 / 0, 0)", 5.0),
        ("x.len < 10 && 1 / 0", 0.0),
    ] {
        assert_eq!(value(text), Ok(expected), "{text}");
    }
}

#[test]
fn says_what_is_wrong() {
    for (text, expected) in [
        ("", "at the end"),
        ("1 2", "expected an operator, found `2`"),
        ("(1", "expected `)`"),
        ("1 // 0", "division by zero"),
        ("cell(1)", "did you mean `ceil`"),
        ("sqrt(-1)", "not defined"),
        ("select(1, 2)", "three arguments"),
        ("1,5", "found `,`"),
        ("view.sise", "did you mean `size`"),
        ("view.size[2]", "a list of 2 has no item 2"),
        ("view.size", "a list of 2 is not a number"),
        (&"(".repeat(100_000), "nested"),
        (&"-".repeat(100_000), "nested"),
    ] {
        let message = value(text).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[cfg(feature = "files")]
#[test]
fn lists_names_but_not_functions_or_properties() {
    let names = super::names("max(a.len, b) * `c d`.shape[k] + @run");
    assert_eq!(Vec::from_iter(names), ["a", "b", "c d", "k", "@run"]);
}

fn random_text(rng: &mut SmallRng, depth: u32) -> String {
    if depth == 0 {
        return ["n", "m", "1", "2", "7", "64"][rng.random_range(..6_usize)].to_owned();
    }
    let [a, b] = [(); 2].map(|()| {
        let less = rng.random_range(..depth);
        random_text(rng, less)
    });
    match rng.random_range(..12_usize) {
        0 => format!("ceil({a} / {b})"),
        1 => format!("min({a}, {b})"),
        2 => format!("max({a}, {b})"),
        3 => format!("select({a}, {b}, n > m)"),
        4 => format!("abs({a} - {b})"),
        other => format!(
            "({a} {} {b})",
            ["+", "-", "*", "//", "%", "<", "=="][other - 5]
        ),
    }
}

#[test]
fn no_value_of_a_formula_over_counts_is_past_its_bound() {
    let mut rng = SmallRng::seed_from_u64(19);
    let mut graph = Graph::new();
    let n = graph.count("n", 0, 20).unwrap();
    graph.count("m", 0, 9).unwrap();
    let data = graph.data();
    for text in (0..500).map(|_| random_text(&mut rng, 3)) {
        let formula = data.parse(&text).unwrap();
        let greatest = data.bounds(&formula).unwrap().greatest;
        for values in (0..=20).flat_map(|n| (0..=9).map(move |m| [m, n].map(Value::from))) {
            let result = data.evaluate_with(&formula, |key| &values[usize::from(key == n.0.key)]);
            assert!(
                !result.is_ok_and(|it| it > greatest),
                "{text} at {values:?}"
            );
        }
    }
}
