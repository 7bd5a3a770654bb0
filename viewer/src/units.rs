//! Numbers as people read them.

/// `12,345`.
pub fn count(value: impl ToString) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 node`, `1,200 nodes`, `2 dispatches`.
pub fn plural(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// `1.50 MiB`.
pub fn bytes(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
    match (bytes.max(1).ilog2() as usize / 10).min(UNITS.len() - 1) {
        0 => format!("{bytes} B"),
        power => format!(
            "{} {}",
            three_figures(bytes as f64 / 1024f64.powi(power as i32)),
            UNITS[power]
        ),
    }
}

/// The unit that suits a time, and how many of it make a second.
pub fn time_unit(seconds: f64) -> (&'static str, f64) {
    match seconds {
        1.0.. => ("s", 1.0),
        1e-3.. => ("ms", 1e3),
        1e-6.. => ("µs", 1e6),
        _ => ("ns", 1e9),
    }
}

/// `12.3 µs`.
pub fn time(seconds: f64) -> String {
    let (unit, scale) = time_unit(seconds);
    if seconds == 0.0 {
        "0 µs".to_owned()
    } else {
        format!("{} {unit}", three_figures(seconds * scale))
    }
}

fn three_figures(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

/// An element of an output: integers whole, other numbers as short as `f32` allows.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if value.fract() == 0.0 && size < 1e10 {
        format!("{value}")
    } else if (1e-4..1e10).contains(&size) || !value.is_finite() {
        format!("{}", value as f32)
    } else {
        format!("{:.4e}", value as f32)
    }
}

/// The shortest text that reads back as this number, or as this `f32` if it is one.
pub fn exact(value: f64) -> String {
    let (narrow, is_plain) = (
        value as f32,
        value == 0.0 || (1e-4..1e15).contains(&value.abs()),
    );
    match (f64::from(narrow) == value && value.fract() != 0.0, is_plain) {
        (true, true) => format!("{narrow}"),
        (true, false) => format!("{narrow:e}"),
        (false, true) => format!("{value}"),
        (false, false) => format!("{value:e}"),
    }
}

/// Numbers with `×` between them.
pub fn dimensions<T: ToString>(sizes: impl IntoIterator<Item = T>) -> String {
    sizes.into_iter().map(count).collect::<Vec<_>>().join(" × ")
}

#[test]
fn numbers_read_well() {
    assert_eq!(count(1_234_567), "1,234,567");
    assert_eq!(
        [plural(1, "node"), plural(1000, "dispatch")],
        ["1 node", "1,000 dispatches"]
    );
    assert_eq!(
        [bytes(0), bytes(1023), bytes(1536 << 10)],
        ["0 B", "1023 B", "1.50 MiB"]
    );
    assert_eq!(
        [time(12.34e-6), time(0.25), time(9.999e-3)],
        ["12.3 µs", "250 ms", "10.0 ms"]
    );
    let numbers = [4294967295.0, f64::from(0.1f32), f64::NAN, 2.5e-9].map(number);
    assert_eq!(numbers, ["4294967295", "0.1", "NaN", "2.5000e-9"]);
}
