//! The graph files and commands in the manual. Each page runs from top to bottom in a folder of its own.
//!
//! - A block that starts with `# NAME.toml` or `// NAME.wgsl` is saved under that name.
//! - A `toml` block is a whole graph file, or a Cargo manifest. A line `# Gives NAME = [values]` is checked.
//! - In an `sh` block, each `kernelgraph` command must succeed, and `view` must get as far as the window.
//!   One whose line ends in `# fails` must have the status 1.
//! - A `text` block after such a command must be part of what that printed.

use std::path::Path;

use crate::{Folder, files_under, formats, repository};

struct Page {
    folder: Folder,
    /// The `cd` commands so far.
    moves: String,
    snippets: usize,
    /// What the last command printed, if it was meant to fail.
    failure: Option<String>,
}

impl Page {
    /// With the examples, the starter graph, and a picture and an array to stand for the reader's own.
    fn new() -> Self {
        let folder = Folder::with("");
        std::os::unix::fs::symlink(repository("examples"), folder.path("examples")).unwrap();
        folder.text("new .");
        image::RgbImage::new(33, 17)
            .save(folder.path("yours.jpg"))
            .unwrap();
        std::fs::copy(formats::fixture("array.npy"), folder.path("yours.npy")).unwrap();
        Self {
            folder,
            moves: String::new(),
            snippets: 0,
            failure: None,
        }
    }

    fn block(&mut self, language: &str, text: &str) {
        let first = text.lines().next().unwrap_or_default();
        let name = first.strip_prefix("# ").or(first.strip_prefix("// "));
        let name =
            name.filter(|name| name.ends_with(&format!(".{language}")) && !name.contains(' '));
        match (language, name) {
            ("toml", _) => self.graph(name.unwrap_or("snippet.toml"), text),
            ("wgsl", Some(name)) => self.folder.write(name, text),
            ("sh", _) => text
                .replace("\\\n", " ")
                .lines()
                .for_each(|line| self.command(line)),
            ("text", _) => {
                let printed = self.failure.as_deref().unwrap_or(text);
                assert!(printed.contains(text), "{printed}");
            }
            _ => {}
        }
    }

    fn graph(&mut self, name: &str, text: &str) {
        let table: toml::Table = text.parse().unwrap();
        if ["dependencies", "package", "profile"]
            .iter()
            .any(|&key| table.contains_key(key))
        {
            return;
        }
        self.snippets += 1;
        self.folder.write(name, text);
        formats::check_against_the_schema(&self.folder.path(name));
        let outputs = self.folder.json(&format!("run {name}"))["outputs"].take();
        for claim in text
            .lines()
            .filter_map(|line| line.strip_prefix("# Gives "))
        {
            let (output, values) = claim.split_once(" = ").unwrap();
            let found: Vec<f64> = serde_json::from_value(outputs[output].clone()).unwrap();
            assert_eq!(
                found,
                serde_json::from_str::<Vec<f64>>(values).unwrap(),
                "{text}"
            );
        }
    }

    fn command(&mut self, line: &str) {
        let arguments = line.strip_prefix("kernelgraph ");
        let arguments = arguments.or(line.split_once("--bin kernelgraph -- ").map(|it| it.1));
        let Some(arguments) = arguments else {
            if line.starts_with("cd ") {
                self.moves += &format!("{line}\n");
            }
            return;
        };
        self.snippets += 1;
        let shell = |line: String| self.folder.shell(&format!("{}{line}", self.moves));
        self.failure = None;
        if let Some(arguments) = arguments.strip_suffix("# fails") {
            let (status, printed) = shell(format!("kernelgraph {arguments} >&2"));
            assert_eq!(status, Some(1), "{line}\n{printed}");
            self.failure = Some(printed);
            return;
        }
        let (status, message) = shell(format!("kernelgraph {arguments}"));
        match arguments.strip_prefix("view") {
            None => assert_eq!(status, Some(0), "{line}\n{message}"),
            Some(file) => {
                assert!(
                    message.contains("cannot open a window"),
                    "{line}\n{message}"
                );
                assert_eq!(shell(format!("ls {file}")).0, Some(0), "{line}");
            }
        }
    }
}

fn run_page(path: &Path) -> usize {
    println!("{}", path.display());
    let (text, mut page) = (std::fs::read_to_string(path).unwrap(), Page::new());
    for (index, part) in text.split("\n```").enumerate() {
        if index % 2 == 0 {
            assert!(
                !part.contains("\n    kernelgraph "),
                "put commands in an `sh` block"
            );
        } else {
            let (language, block) = part.split_once('\n').unwrap();
            page.block(language.trim(), block);
        }
    }
    page.snippets
}

#[test]
fn every_graph_and_command_in_the_manual_runs() {
    let mut pages = [
        files_under(&repository("docs")),
        files_under(&repository("examples")),
    ]
    .concat();
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.push(repository("README.md"));
    let snippets: usize = pages.iter().map(|page| run_page(page)).sum();
    assert!(snippets >= 10, "only {snippets} snippets were found");
}
