//! Sources that are long or deep, at and past each limit.

use super::{gives, lower, module};

/// Runs a test with 1 MiB of stack, which is all that a main thread has on Windows.
fn with_small_stack(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(1 << 20);
    thread.spawn(test).unwrap().join().unwrap();
}

#[track_caller]
fn refused(text: &str, words: &str) {
    let source = module(text);
    let error = lower(&source, &[]).map(drop).unwrap_err();
    assert!(error.message.contains(words), "{words}: {error}");
    assert!(error.render("test", &source).contains("─ test:"), "{error}");
}

/// `link` for each number `#` below `length`, in which `$` is the next number. Then `last`, in which `#` is `length`.
fn chain(length: usize, link: &str, last: &str) -> String {
    let numbered = |text: &str, at: usize| {
        let text = text.replace('#', &at.to_string());
        text.replace('$', &(at + 1).to_string())
    };
    let links: String = (0..length).map(|at| numbered(link, at)).collect();
    links + &numbered(last, length)
}

fn nested(depth: usize, [open, inner, close]: [&str; 3]) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

#[test]
fn chains_of_operators_and_declarations_have_no_limit() {
    with_small_stack(|| {
        for form in [
            ["", "one", " * one"],
            ["~~", "one", ""],
            ["", "one == 1", " && y[0] == 0"],
            ["", "vec2(one)", ".yx"],
        ] {
            gives(
                &format!("y[0] = u32(vec2({}).x);", nested(3000, form)),
                &[1],
            );
        }
        gives(
            &nested(
                3000,
                ["if one == 0 { y[0] = 2; } else ", "{ y[0] = 1; }", ""],
            ),
            &[1],
        );
        for (link, last, value) in [
            ("alias a# = a$;", "alias a# = u32;", "a0(3000)"),
            ("const a# = a$ + 1;", "const a# = 0;", "a0"),
            ("override a# = a$ + 1;", "override a# = 0u;", "a0"),
        ] {
            gives(
                &format!("{} ## y[0] = {value};", chain(3000, link, last)),
                &[3000],
            );
        }
    });
}

#[test]
fn brackets_nest_192_deep() {
    with_small_stack(|| {
        // The function's own brace is the first.
        for form in [["(", "one", ")"], ["abs(", "one", ")"]] {
            gives(&format!("y[0] = {};", nested(191, form)), &[1]);
            refused(&format!("y[0] = {};", nested(192, form)), "192 deep");
        }
        gives(&nested(190, ["if one == 1 {", "y[0] = 1;", "}"]), &[1]);
        refused(&"{".repeat(100_000), "192 deep");
        refused(
            &format!("var a: {};", nested(1000, ["array<", "u32", ">"])),
            "192 deep",
        );
    });
}

#[test]
fn calls_and_blocks_nest_256_deep() {
    with_small_stack(|| {
        let calls = |depth, link| chain(depth, link, "fn f#() { y[0] = 1; } ") + "## f0();";
        gives(&calls(254, "fn f#() { if one == 1 { f$(); } }"), &[1]);
        refused(&calls(255, "fn f#() { f$(); }"), "calls can be 256 deep");
        refused(&calls(40, "fn f#() { f$(); f$(); }"), "16777216 operations");
        let looped = "fn f#() { while y[0] == 0 { f$(); } }";
        gives(&calls(128, looped), &[1]);
        refused(&calls(129, looped), "nested more than 256 deep");
    });
}

#[test]
fn types_are_limited() {
    let structs = |depth, link| chain(depth, link, "alias S# = u32; ") + "## var s: S0;";
    let last = ".a".repeat(63);
    let deepest = structs(63, "struct S# { a: S$ }");
    gives(&format!("{deepest} s{last} = 1; y[0] = s{last};"), &[1]);
    refused(&structs(64, "struct S# { a: S$ }"), "64 deep");
    refused(&structs(17, "struct S# { a: S$, b: S$ }"), "65536 members");
    refused("var a: array<u32, 1 << 29>;", "smaller than 2 GiB");
    refused("var a: array<u32, 1 << 40>;", "smaller than 2 GiB");
}

#[test]
fn a_large_struct_finds_its_members() {
    let (members, values) = (chain(99, "m#: u32,", ""), chain(99, "#,", ""));
    let text = format!("struct S {{ {members} }} const s = S({values}); ## var v = s;");
    gives(&format!("{text} y[0] = s.m98; y[1] = v.m17;"), &[98, 17]);
    refused(&format!("{text} _ = s.m99;"), "no member `m99`");
}

#[test]
fn constants_are_limited_by_what_is_built() {
    let zeros = "const z = array<u32, 1 << 24>();";
    refused(
        &format!("{zeros} struct S {{ a: u32, b: array<u32, 1 << 24> }} ## _ = S(1, z);"),
        "16777216 numbers",
    );
    gives(&format!("{zeros} ## y[0] = array(z, z)[1][5] + 1;"), &[1]);
    // Were the table converted for each use, this would pass the limit.
    let table = chain(5000, "#,", "");
    let uses = "y[0] += u32(T[one]);".repeat(4000);
    gives(&format!("const T = array({table}); ## {uses}"), &[4000]);
}

#[test]
fn what_entry_points_share_is_limited() {
    let overrides = chain(2100, "override a# = a$;", "override a# = 1;");
    let entries = chain(2100, "@compute @workgroup_size(a0) fn e#() {}", "");
    refused(&format!("{overrides} {entries} ##"), "4194304 declarations");
}
