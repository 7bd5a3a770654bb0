//! Input at and past each limit, with little memory and a small stack.

use crate::Folder;

/// 1 MiB is the stack of a main thread on Windows.
const SMALL_STACK: &str = "ulimit -s 1024";

fn refuses(folder: &Folder, arguments: &str, words: &str) {
    let line = format!("{SMALL_STACK}; ulimit -v 2097152; kernelgraph {arguments}");
    let (status, message) = folder.shell(&line);
    assert!(
        status == Some(1) && message.contains(words),
        "{words}: {message}"
    );
    assert!(message.len() < 2000, "{words}: the message is too long");
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn graph_files_past_a_limit_are_refused() {
    let y = "buffers.y = { type = 'u32', len = 1 }\n";
    let instances = "nodes = [{ for = 'i in 0..100_000', subgraph = 's' }]\n";
    for (graph, words) in [
        (
            format!("nodes = [{}]", "{},".repeat(1_000_001)),
            "1000000 tables",
        ),
        (
            format!("buffers.y.data = [{}]", "1,".repeat(4_000_001)),
            "4000000 values",
        ),
        (format!("a = {}", "[".repeat(100_000)), "recurs"),
        (format!("a{} = 1", ".a".repeat(100_000)), "recurs"),
        (
            format!(
                "{y}nodes = [{}{}]",
                "{ nodes = [".repeat(34),
                "] }".repeat(34)
            ),
            "32 deep",
        ),
        (
            format!(
                "{y}nodes = [{{ clear = 'y', name = '{}' }}]",
                "n".repeat(1025)
            ),
            "1024 bytes",
        ),
        ("buffers.y = { type = 'u32', len = 1e12 }".into(), "16 GiB"),
        (
            format!("{y}nodes = [{{ for = 'i in 0..1e15', clear = 'y' }}]"),
            "2000000 nodes",
        ),
        // A triangle, bounds that only the subgraph knows, many declarations, and a large one.
        (
            format!(
                "{y}nodes = [{{ for = 'i in 0..3000', nodes = [{{ for = 'j in 0..i', clear = 'y' }}] }}]"
            ),
            "2000000 nodes",
        ),
        (
            format!(
                "{y}{instances}[subgraphs.s]\nconstants.n = 99\nnodes = [{{ for = 'j in 0..n', clear = 'y' }}]"
            ),
            "2000000 nodes",
        ),
        (
            format!(
                "{y}{instances}[subgraphs.s]\nbuffers.b = {{ type = 'u32', len = 99 }}\nnodes = [{{ for = 'j in 0..b.len', clear = 'b' }}]"
            ),
            // The place is the outer loop's only if this was found before anything was built.
            "for = 'i in 0..100_000'",
        ),
        (
            format!(
                "{y}{instances}[subgraphs.s.buffers]\n{}",
                lines(99, |i| format!("b{i} = {{ type = 'u8', len = 1 }}"))
            ),
            "2000000 nodes",
        ),
        (
            format!(
                "{y}{instances}subgraphs.s.buffers.b = {{ type = 'u32', data = [{}] }}",
                "1,".repeat(20_000)
            ),
            "2000000 nodes",
        ),
        (
            format!("{y}{instances}subgraphs.s.buffers.b = {{ type = 'u8', file = 'some.bin' }}"),
            "8 GiB",
        ),
    ] {
        let folder = Folder::with(&graph);
        folder.write("some.bin", vec![0; 8 << 20]);
        refuses(&folder, "plan g.toml", words);
    }
}

#[test]
fn files_past_a_limit_are_refused_unread() {
    let folder = Folder::with("buffers.y.type = 'u8'");
    for (name, bytes) in [
        ("big.toml", 65 << 20),
        ("big.wgsl", 65 << 20),
        ("big.npy", 3 << 30),
    ] {
        let file = std::fs::File::create(folder.path(name)).unwrap();
        file.set_len(bytes).unwrap();
    }
    refuses(&folder, "plan big.toml", "64 MiB");
    refuses(&folder, "plan /dev/zero", "64 MiB");
    refuses(&folder, "info big.wgsl", "64 MiB");
    refuses(&folder, "plan g.toml --input y=big.npy", "1024 MiB");

    // A small JPEG whose frame header says 16,000 x 16,000.
    image::GrayImage::new(8, 8)
        .save(folder.path("huge.jpg"))
        .unwrap();
    let mut jpeg = std::fs::read(folder.path("huge.jpg")).unwrap();
    let frame = jpeg
        .windows(2)
        .position(|pair| pair == [0xff, 0xc0])
        .unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[0x3e, 0x80, 0x3e, 0x80]);
    folder.write("huge.jpg", jpeg);
    refuses(
        &folder,
        "plan g.toml --input y=huge.jpg",
        "16000 x 16000 pixels",
    );
}

/// Declarations and statements that go `n` deep and leave `y[0]` at 1, then an `n` to run, and one to refuse
/// if there is a limit.
type Form = (fn(usize) -> (String, String), usize, Option<usize>);

fn statement(text: String) -> (String, String) {
    (String::new(), text)
}

/// Each link names the next, so that a search goes to the end at once.
fn chain(n: usize, last: &str, link: fn(usize, usize) -> String) -> String {
    lines(n, |i| link(i, i + 1)) + &last.replace('#', &n.to_string())
}

const FORMS: [Form; 14] = [
    (
        |n| statement(format!("y[0] = {}one{};", "(".repeat(n), ")".repeat(n))),
        180,
        Some(200),
    ),
    (
        |n| statement(format!("y[0] = {}one;", "~~".repeat(n))),
        2100,
        None,
    ),
    (
        |n| statement(format!("y[0] = one{};", " * one".repeat(n))),
        2100,
        None,
    ),
    (
        |n| statement(format!("y[0] = one{};", " >> 0u".repeat(n))),
        2100,
        None,
    ),
    (
        |n| statement(format!("y[0] = u32(one == 1{});", " == true".repeat(n))),
        2100,
        None,
    ),
    (
        |n| statement(format!("y[0] = u32(one == 1{});", " && one == 1".repeat(n))),
        2100,
        None,
    ),
    (
        |n| statement(format!("y[0] = vec2(one){}.x;", ".yx".repeat(n))),
        2100,
        None,
    ),
    (
        |n| statement("if one == 0 {} else ".repeat(n) + "{ y[0] = 1; }"),
        2100,
        None,
    ),
    (
        |n| {
            statement(format!(
                "{} y[0] = 1; {}",
                "for (;;) {".repeat(n),
                "break; }".repeat(n)
            ))
        },
        30,
        Some(200),
    ),
    (
        |n| {
            (
                chain(n, "fn f#() { y[0] = 1; }", |a, b| {
                    format!("fn f{a}() {{ f{b}(); }}")
                }),
                "f0();".into(),
            )
        },
        250,
        Some(300),
    ),
    (
        |n| {
            (
                chain(n, "fn f#() { y[0] = 1; }", |a, b| {
                    format!("fn f{a}() {{ f{b}(); f{b}(); }}")
                }),
                "f0();".into(),
            )
        },
        5,
        Some(40),
    ),
    (
        |n| {
            (
                chain(n, "alias T# = u32;", |a, b| format!("alias T{a} = T{b};")),
                "y[0] = T0(one);".into(),
            )
        },
        70_000,
        None,
    ),
    (
        |n| {
            let types = chain(n, "alias S# = u32;", |a, b| {
                format!("struct S{a} {{ a: S{b} }}")
            });
            (
                types,
                format!("var s: S0; y[0] = one + s{};", ".a".repeat(n)),
            )
        },
        60,
        Some(70),
    ),
    (
        |n| {
            let types = chain(n, "alias S# = u32;", |a, b| {
                format!("struct S{a} {{ a: S{b}, b: S{b} }}")
            });
            (
                types,
                format!("var s: S0; y[0] = one + s{};", ".b".repeat(n)),
            )
        },
        5,
        Some(26),
    ),
];

#[test]
fn deep_wgsl_runs_or_is_refused_at_its_place() {
    let folder = Folder::with("");
    let launch = "{ kernel = 'deep', bind = { y = 'y', one = 1 }, threads = 1 }";
    folder.write(
        "g.toml",
        format!(
            "outputs = ['y']\nkernels.deep.file = 'deep.wgsl'\nbuffers.y = {{ type = 'u32', len = 1 }}
            nodes = [{launch}, {launch}]"
        ),
    );
    let write = |(declarations, statements)| {
        let shader = format!(
            "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
            @group(0) @binding(1) var<uniform> one: u32;
            override WIDTH = 1;
            {declarations}
            @compute @workgroup_size(WIDTH) fn main() {{ {statements} }}"
        );
        folder.write("deep.wgsl", shader);
    };
    for (index, (form, deepest, too_deep)) in FORMS.into_iter().enumerate() {
        write(form(deepest));
        let line = format!(r#"{SMALL_STACK}; kernelgraph run g.toml --json | grep -F '"y":[1]'"#);
        let (status, message) = folder.shell(&line);
        assert_eq!(status, Some(0), "form {index}: {message}");
        if let Some(too_deep) = too_deep {
            write(form(too_deep));
            refuses(&folder, "plan g.toml", "deep.wgsl:");
        }
    }
}
