//! Shaders that are made of several files, run on the interpreter.

use crate::{
    ErrorKind, Result,
    file::{GraphFile, Loader, MemoryFiles},
};

/// Stores `value`, which the files define.
const MAIN: &str = "@group(0) @binding(0) var<storage, read_write> out: i32;
@compute @workgroup_size(1) fn main() { out = value(); }\n";

type Files<'a> = &'a [(&'a str, &'a str)];

/// `keys` are the kernel's. In each file, `MAIN` stands for the entry point.
fn loader(keys: &str, files: Files) -> Loader<MemoryFiles> {
    let graph = format!(
        r#"outputs = ["out"]
        constants = {{ n = 6, whole = 2.0, same = "whole", table = {{ x = 2.0 }}, grown = "whole * out.len" }}
        buffers.out = {{ type = "i32", len = 1 }}
        kernels.k = {{ {keys} }}
        nodes = [{{ kernel = "k", bind = {{ out = "out" }}, threads = [1] }}]"#
    );
    let files = files
        .iter()
        .map(|(path, text)| (*path, text.replace("MAIN", MAIN)));
    Loader::with_files(files.chain([("g.toml", graph)]).collect())
}

fn value(file: Result<GraphFile>) -> i32 {
    let file = file.unwrap();
    let report = file.graph.check(&file.outputs).unwrap();
    bytemuck::pod_read_unaligned(&report.read(file.outputs[0]).unwrap())
}

fn run(keys: &str, files: Files) -> i32 {
    value(loader(keys, files).load("g.toml"))
}

#[track_caller]
fn assert_refused(files: Files, kind: ErrorKind, place: &str, words: &str) {
    let error = loader(&format!("file = '{}'", files[0].0), files)
        .load("g.toml")
        .unwrap_err();
    let found = (error.kind(), error.location().map(ToString::to_string));
    assert_eq!(found, (kind, Some(place.to_owned())), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

const A: &str = "file = 'a.wgsl'";

#[test]
fn a_defined_formula_is_a_float_if_one_went_into_it() {
    let files = [(
        "a.wgsl",
        "fn value() -> i32 { return i32(100 * (3 / X)); }\nMAIN",
    )];
    for (formula, expected) in [
        ("n", 0),
        ("n * 1.0", 50),
        ("ceil(n * 1.0)", 0),
        ("whole", 150),
        ("same", 150),
        ("table.x", 150),
        ("grown", 150),
    ] {
        assert_eq!(
            run(&format!("{A}, defines = {{ X = '{formula}' }}"), &files),
            expected,
            "{formula}"
        );
    }
}

#[test]
fn a_name_that_a_shader_declares_is_not_replaced_and_an_unknown_one_is_0() {
    let slip = [(
        "a.wgsl",
        "const N = 4;\nfn value() -> i32 { return oops; }\nMAIN",
    )];
    let error = loader(&format!("{A}, defines = {{ N = 3 }}"), &slip)
        .load("g.toml")
        .unwrap_err();
    assert!(error.to_string().contains("`oops`"), "{error}");
    let text =
        "#define A B + C\n#define C\n#if A == 1\nfn value() -> i32 { return 5; }\n#endif\nMAIN";
    assert_eq!(run(A, &[("a.wgsl", text)]), 5);
}

#[test]
fn conditions_choose_one_branch() {
    let text = "#if defined(A) && N * 2 > 0x10 / 2u\nconst V = 1;\n#elif !defined B || N % 4 == 3\n\
        #ifndef C // nested\nconst V = 2;\n#else\nconst V = 3;\n#endif\n#else\n#nonsense\n#endif\n\
        fn value() -> i32 { return V; }\nMAIN";
    for (defines, expected) in [
        ("A = true, N = 5", 1),
        ("A = true, N = 4", 2),
        ("A = false, N = 5", 2),
        ("B = true, C = 0, N = 'n + 1'", 3),
    ] {
        for text in [text, &text.replace('\n', "\r\n")] {
            assert_eq!(
                run(
                    &format!("{A}, defines = {{ {defines} }}"),
                    &[("a.wgsl", text)]
                ),
                expected,
                "{defines}"
            );
        }
    }
}

#[test]
fn defined_names_are_replaced_as_whole_words() {
    let text = "#define T i32\n#define BASE 10\n#define SUM (BASE + \\\n  STEP)\n#define flag\n#define BASE_2 BASE_2\n\
        const BASE_2 = 100;\nfn value() -> T { let flag = BASE_2; return flag + SUM-STEP; }\nMAIN";
    let keys = format!("{A}, defines = {{ STEP = -3 }}");
    assert_eq!(run(&keys, &[("a.wgsl", text)]), 110);
    let mut loader = loader(&keys, &[("a.wgsl", text)]);
    assert_eq!(
        value(
            loader
                .define("BASE", Some("20"))
                .define("T", Some("i32"))
                .load("g.toml")
        ),
        120
    );
}

#[test]
fn plain_wgsl_means_what_it_did() {
    let text = "// #include \"gone\"\n/* a \" /* import a::b; */\n#if 0\n*/ const N = 4;\nfn value() -> i32 { return N; }\nMAIN";
    assert_eq!(
        run(&format!("{A}, defines = {{ N = 9 }}"), &[("a.wgsl", text)]),
        4
    );
    let open = "fn value() -> i32 { return N; }\nMAIN";
    assert_eq!(
        run(&format!("{A}, defines = {{ N = 9 }}"), &[("a.wgsl", open)]),
        9
    );
}

#[test]
fn files_are_found_beside_their_user_and_then_in_the_folders() {
    let files = [
        (
            "a.wgsl",
            "#import one\n#import one\n#include <twice.tmpl>\n#undef F\n#define F second\n#include \"twice.tmpl\"\n\
            fn value() -> i32 { return ONE + TWO + first() + second(); }\nMAIN",
        ),
        (
            "lib/one.wgsl",
            "#include \"deep//two.wgsl\"\n#include \"./deep/two.wgsl\"\nconst ONE = 1;\n#define F first",
        ),
        (
            "lib/deep/two.wgsl",
            "#pragma once\n#import one\nconst TWO = 20;",
        ),
        ("twice.tmpl", "fn F() -> i32 { return 300; }"),
        ("lib/twice.tmpl", "wrong"),
    ];
    assert_eq!(run(&format!("{A}, include = ['lib']"), &files), 621);
    assert_eq!(value(loader(A, &files).include("lib").load("g.toml")), 621);
    let parts = [
        ("a.wgsl", "fn value() -> i32 { return 7; } // no line break"),
        ("b.wgsl", "MAIN"),
    ];
    assert_eq!(run("file = ['a.wgsl', 'b.wgsl']", &parts), 7);
}

#[test]
fn errors_and_findings_point_into_the_file_that_was_written() {
    let main = ("a.wgsl", "#define LONG_NAME 1\n#include \"b.wgsl\"\nMAIN");
    let broken = (
        "b.wgsl",
        "/* é */\nfn value() -> i32 { /* é */ return LONG_NAME + nothing; }",
    );
    assert_refused(
        &[main, broken],
        ErrorKind::Shader,
        "b.wgsl:2:48",
        "return LONG_NAME + nothing",
    );
    let stray = (
        "b.wgsl",
        "fn value() -> i32 {\n  var a = array(1, 2);\n  return a[out + LONG_NAME * 5];\n}",
    );
    let file = loader(A, &[main, stray]).load("g.toml").unwrap();
    let report = file.graph.check(&file.outputs).unwrap();
    assert_eq!(
        report.findings[0].location.as_ref().unwrap().to_string(),
        "b.wgsl:3:10"
    );
    let capture = crate::capture::Capture::new(&file.graph.plan(&file.outputs).unwrap());
    assert_eq!(
        (&capture.shaders[1].name[..], &capture.shaders[1].source[..]),
        stray
    );
}

#[test]
fn a_bad_directive_is_named() {
    use ErrorKind::{Cycle, File, Shader, Unsupported};
    for (text, kind, words) in [
        (
            "#include \"gone.wgsl\"",
            File,
            "`gone.wgsl` was not found; these were tried: `gone.wgsl`",
        ),
        ("#include \"a.wgsl\"", Cycle, "a cycle: a.wgsl -> a.wgsl"),
        ("#import bevy_pbr::mesh", Unsupported, "naga_oil"),
        ("#define_import_path a", Unsupported, "naga_oil"),
        ("#define F(x) x", Unsupported, "arguments"),
        ("#incldue \"a\"", Shader, "did you mean `include`"),
        ("#ifdef A", Shader, "no `#endif`"),
        ("#else", Shader, "follows no `#if`"),
        ("#if 1 +\n#endif", Shader, "at the end"),
        ("#if 1 / 0\n#endif", Shader, "division by zero"),
        ("#error \"pick a type\"", Shader, "pick a type"),
    ] {
        assert_refused(
            &[("a.wgsl", &format!("\n  {text}\n"))],
            kind,
            "a.wgsl:2:3",
            words,
        );
    }
    assert_refused(
        &[("a.wgsl", "const N = #{SIZE};")],
        Unsupported,
        "a.wgsl:1:11",
        "naga_oil",
    );
    assert_refused(
        &[("a.wgsl", "#define A\nimport a::b;")],
        Unsupported,
        "a.wgsl:2:1",
        "cannot be mixed",
    );
}

#[test]
fn expansion_has_a_limit() {
    let doubling =
        String::from_iter((0..60).map(|it| format!("#define D{it} D{0} D{0}\n", it + 1)));
    assert_refused(
        &[("a.wgsl", &format!("{doubling}D0"))],
        ErrorKind::Unsupported,
        "a.wgsl:61:1",
        "16 MiB",
    );
    let files = Vec::from_iter(
        (0..40).map(|it| (format!("{it}"), format!("#include {}\n", it + 1).repeat(2))),
    );
    let files = files
        .iter()
        .map(|it| (&it.0[..], &it.1[..]))
        .chain([("40", "")]);
    let error = loader("file = '0'", &Vec::from_iter(files))
        .load("g.toml")
        .unwrap_err();
    assert!(error.to_string().contains("4096 includes"), "{error}");
}

#[cfg(not(feature = "wesl"))]
#[test]
fn wesl_needs_its_feature() {
    assert_refused(
        &[("a.wesl", "import package::b::c;")],
        ErrorKind::Unsupported,
        "a.wesl:1:1",
        "`wesl` feature",
    );
}

#[cfg(feature = "wesl")]
mod wesl {
    use super::*;

    #[test]
    fn imports_and_conditions_are_linked() {
        let files = [
            (
                "a.wesl",
                "import package::io::out;\nimport maths::{power as raise, ops};\n\
                fn twice() -> i32 { return 1000; }\n\
                @compute @workgroup_size(1) fn main() {\n\
                let power = 2;\n@if(FAST && !SLOW) out = raise(power) + ops::twice(constants::N) + twice() + max(1, 2);\n\
                @else out = -1;\n}",
            ),
            (
                "io.wgsl",
                "@group(0) @binding(0) var<storage, read_write> out: i32;",
            ),
            (
                "lib/maths/package.wesl",
                "fn power(n: i32) -> i32 { return 1 << u32(n); }",
            ),
            (
                "lib/maths/ops.wesl",
                "fn max(a: i32, b: i32) -> i32 { return a + b; }\nfn twice(n: i32) -> i32 { return max(n, n); }",
            ),
        ];
        let keys = |defines| format!("file = 'a.wesl', include = 'lib', defines = {{ {defines} }}");
        assert_eq!(run(&keys("FAST = true, SLOW = 0, N = 10"), &files), 1026);
        assert_eq!(run(&keys("FAST = true, SLOW = 1"), &files), -1);
    }

    #[test]
    fn a_package_is_linked_once_whoever_imports_it() {
        let files = [
            (
                "a.wesl",
                "fn value() -> i32 { left::add(); right::add(); return base::total; }\nMAIN",
            ),
            (
                "left/package.wesl",
                "fn add() { base::total += constants::N; }",
            ),
            (
                "right/package.wesl",
                "fn add() { left::add(); base::total += 1; }",
            ),
            ("base/package.wesl", "var<private> total: i32;"),
        ];
        assert_eq!(run("file = 'a.wesl', defines = { N = 10 }", &files), 21);
        let cycle = [
            ("a.wesl", "import left::value;\nMAIN"),
            (
                "left/package.wesl",
                "fn value() -> i32 { return right::value(); }",
            ),
            (
                "right/package.wesl",
                "fn value() -> i32 { return left::value(); }",
            ),
        ];
        assert_refused(
            &cycle,
            ErrorKind::Unsupported,
            "right/package.wesl:1:1",
            "in a cycle",
        );
    }

    #[test]
    fn errors_point_into_the_module() {
        use ErrorKind::{File, Name, Shader, Unsupported};
        let main = ("a.wesl", "import super::b::value;\nMAIN");
        let broken = "fn value() -> i32 {\n  @if(A) let x = 1e-3 + nothing;\n  // note\n  @else let x = .5 + package::c::one()+nothing;\n  return 1;\n}";
        let c = ("c.wesl", "fn one() -> f32 { return 1; }");
        assert_refused(
            &[main, ("b.wesl", broken), c],
            Shader,
            "b.wesl:4:40",
            "+nothing;",
        );
        assert_refused(
            &[main, ("b.wesl", "fn value( {")],
            Shader,
            "b.wesl:1:11",
            "unexpected token",
        );
        assert_refused(
            &[main],
            File,
            "a.wesl:1:15",
            "`package::b` was not found; these were tried: `b.wesl`, `b.wgsl`",
        );
        let hiding = (
            "a.wesl",
            "import super::b::value;\nfn max(a: i32, b: i32) -> i32 { return 9; }\nMAIN",
        );
        let user = ("b.wesl", "fn value() -> i32 { return max(1, 2); }");
        assert_refused(
            &[hiding, user],
            Name,
            "a.wesl:2:4",
            "the `max` that b.wesl uses",
        );
        assert_refused(
            &[main, ("b.wesl", "fn other() {}")],
            Name,
            "a.wesl:1:18",
            "no declaration `value`",
        );
        assert_refused(
            &[main, ("b.wesl", "@publish import super::a::value;")],
            Unsupported,
            "b.wesl:1:2",
            "`@publish`",
        );
        assert_refused(
            &[main, ("b.wesl", "@if(A) { const value = 1; }")],
            Unsupported,
            "b.wesl:1:8",
            "a block of declarations",
        );
    }

    #[test]
    fn long_chains_do_not_overflow_the_stack() {
        let sum = format!("fn value() -> i32 {{ return 0{}; }}", "+1".repeat(9000));
        let chain = String::from_iter((0..5000).map(|it| format!("const c{it} = c{};", it + 1)));
        let chain = format!("{chain} const c5000 = 5; fn value() -> i32 {{ return c0; }}");
        for (text, expected) in [(sum, 9000), (chain, 5)] {
            assert_eq!(
                run(
                    "file = 'a.wesl'",
                    &[
                        ("a.wesl", "import package::b::value;\nMAIN"),
                        ("b.wesl", &text)
                    ]
                ),
                expected
            );
        }
    }
}
