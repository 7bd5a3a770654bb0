//! Joins each page's Rust blocks into one test. `docs/testing.md` has the rules.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> io::Result<()> {
    let (root, out) = (
        Path::new("../.."),
        PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")),
    );
    println!("cargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=../../docs");
    println!("cargo::rerun-if-changed=../../examples/hello/ops.wgsl");
    let mut pages = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.extend(Some(entry?.path()).filter(|path| path.extension() == Some("md".as_ref())));
    }
    let mut modules = String::new();
    for page in pages {
        let name = page.file_stem().expect("it has a name").to_string_lossy();
        let name = name.to_lowercase().replace('-', "_");
        let folder = out.join(&name);
        fs::create_dir_all(&folder)?;
        fs::copy(
            root.join("examples/hello/ops.wgsl"),
            folder.join("ops.wgsl"),
        )?;
        fs::write(
            folder.join("page.rs"),
            tests(&fs::read_to_string(&page)?, &folder)?,
        )?;
        modules += &format!("mod {name} {{ include!(\"{name}/page.rs\"); }}\n");
    }
    fs::write(out.join("pages.rs"), modules)
}

/// A page's tests. The shaders that it names go into `folder`.
fn tests(page: &str, folder: &Path) -> io::Result<String> {
    let (mut tests, mut body, mut lines) = (String::new(), String::new(), page.lines());
    while let Some(line) = lines.next() {
        let Some(tag) = line
            .strip_prefix("```")
            .or(line.strip_prefix("<!-- ").filter(|&tag| tag == "rust"))
        else {
            continue;
        };
        let block = lines
            .by_ref()
            .take_while(|line| !["```", "-->"].contains(line));
        let code: String = block.flat_map(|line| [line, "\n"]).collect();
        match tag {
            "rust" if code.contains("fn main()") => {
                let number = tests.len();
                tests += &format!("#[test] fn program_{number}() {{ {code} main().unwrap(); }}\n");
            }
            "rust" => body += &code,
            "rust,no_run" => body += &format!("if false {{ {code} }}\n"),
            // Code that belongs inside one of the crates.
            "rust,ignore" => {}
            "wgsl" => {
                let name = code
                    .lines()
                    .next()
                    .and_then(|line| line.strip_prefix("// "));
                fs::write(
                    folder.join(name.expect("a shader's first line names its file")),
                    &code,
                )?;
            }
            _ => assert!(!tag.starts_with("rust"), "`{tag}` is no kind of block"),
        }
    }
    if !body.is_empty() {
        tests += &format!(
            "#[test] fn snippets() -> std::result::Result<(), Box<dyn std::error::Error>> {{
                pollster::block_on(async {{ {body} Ok(()) }})
            }}"
        );
    }
    Ok(tests)
}
