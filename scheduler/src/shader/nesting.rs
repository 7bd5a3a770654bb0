//! naga recurses on expressions, blocks and declarations. So source is measured before it is parsed: very deep source
//! is refused, and the rest is given as much stack as it needs.

use super::{directives::tokens, location};
use crate::{Result, error};

const IN_BROWSER: bool = cfg!(target_arch = "wasm32");
/// The most operators and brackets around one operand, plus the blocks and `else`s around its statement.
/// A browser cannot lend a larger stack, and its 1 MiB overflows between 1,000 and 2,000.
const MOST_DEPTH: usize = if IN_BROWSER { 512 } else { 2048 };
/// The most brackets and braces that are open at once. naga stops at 200, and does not say where.
const MOST_OPEN: usize = 192;
/// The most declarations in a module. They can all stand in one chain.
const MOST_DECLARATIONS: usize = if IN_BROWSER { 4096 } else { 65_536 };

/// How deep the passes over one module recurse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nesting {
    depth: usize,
    declarations: usize,
}

impl Nesting {
    /// Measures any text, WGSL or not, in one pass.
    pub(super) fn of(name: &str, source: &str) -> Result<Self> {
        let mut scan = Scan::default();
        for (span, token) in tokens(source) {
            scan.take(token);
            let excess = if scan.blocks.len() + scan.outer.len() > MOST_OPEN {
                format!("brackets are nested more than {MOST_OPEN} deep")
            } else if scan.found.depth > MOST_DEPTH {
                format!("nested more than {MOST_DEPTH} deep; split it with `let`")
            } else if scan.found.declarations > MOST_DECLARATIONS {
                format!("a module can have {MOST_DECLARATIONS} declarations at most")
            } else {
                continue;
            };
            let at = location(name, naga::Span::from(span).location(source));
            return Err(error!(Shader, "{at}: {excess}").at(at));
        }
        Ok(scan.found)
    }

    /// Whether the optimiser's passes, which run on the caller's stack, should leave the module alone.
    pub(crate) fn is_deep(self) -> bool {
        self.depth > 128
    }

    /// Runs a pass over the module: here if any thread's stack will do, and otherwise on a thread of its own.
    pub fn with_stack<T: Send>(self, pass: impl FnOnce() -> T + Send) -> T {
        // naga's frames are this much larger where it is not optimised.
        const SCALE: usize = if cfg!(debug_assertions) { 12 } else { 1 };
        const SPARE: usize = 384 << 10;
        let needed = SCALE * (self.depth * (12 << 10) + self.declarations * 256);
        if needed <= SPARE || IN_BROWSER {
            return pass();
        }
        let mut pass = Some(pass);
        let mut run = || pass.take().expect("the pass runs once")();
        let done = std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().stack_size((2 << 20) + needed);
            builder.spawn_scoped(scope, &mut run).map(|it| it.join())
        });
        match done {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => std::panic::resume_unwind(panic),
            // Where no thread can start, this one's stack is the only chance.
            Err(_) => run(),
        }
    }
}

/// The list within one pair of brackets, or a statement outside any.
#[derive(Clone, Copy, Default)]
struct List {
    /// The operators in its latest item, which may all stand in one chain.
    operators: usize,
    /// The depth of the deepest brackets in that item.
    inner: usize,
    /// The depth of the deepest item before it.
    earlier: usize,
    /// The `<` that are open. A comma within them may be a template's, which ends no item.
    angles: usize,
}

impl List {
    fn depth(self) -> usize {
        self.earlier.max(self.operators + self.inner)
    }
}

#[derive(Default)]
struct Scan<'a> {
    found: Nesting,
    /// The depth of each open block. An `else` lies within its `if`.
    blocks: Vec<usize>,
    /// The depth of the statement that is being read.
    around: usize,
    list: List,
    outer: Vec<List>,
    previous: &'a str,
}

impl<'a> Scan<'a> {
    fn take(&mut self, token: &'a str) {
        if self.previous == "}" && token != "else" {
            self.around = self.blocks.last().copied().unwrap_or(0);
        }
        let list = &mut self.list;
        match token {
            "{" => {
                self.around += 1;
                self.blocks.push(self.around);
                *list = List::default();
            }
            "}" => self.around = self.blocks.pop().unwrap_or(0),
            ";" => *list = List::default(),
            "(" | "[" => self.outer.push(std::mem::take(list)),
            ")" | "]" => {
                let inner = list.depth();
                *list = self.outer.pop().unwrap_or_default();
                list.inner = list.inner.max(inner + 1);
                list.operators += usize::from(token == "]");
            }
            "," if list.angles == 0 => {
                *list = List {
                    earlier: list.depth(),
                    ..List::default()
                };
            }
            "<" => (list.operators, list.angles) = (list.operators + 1, list.angles + 1),
            ">" => {
                (list.operators, list.angles) = (list.operators + 1, list.angles.saturating_sub(1))
            }
            "." if self.previous.starts_with(|c: char| c.is_ascii_digit()) => {}
            "&" | "|" | "=" | "." | "+" | "-" | "*" | "/" | "%" | "^" | "!" | "~" => {
                list.operators += 1;
            }
            "fn" | "const" | "override" | "var" | "alias" | "struct" if self.blocks.is_empty() => {
                self.found.declarations += 1;
            }
            _ => {}
        }
        self.previous = token;
        self.found.depth = self.found.depth.max(self.around + self.list.depth());
    }
}

#[cfg(test)]
mod tests {
    use super::Nesting;

    fn depth(source: &str) -> usize {
        Nesting::of("test", source).unwrap().depth
    }

    #[test]
    fn long_lists_are_shallow() {
        let table = format!("const t = array({});", "vec2(-1.0, 2e-3),".repeat(9000));
        let statements = format!("fn f() {{ {} }}", "if a < b { c = d[e]; }".repeat(9000));
        assert!(depth(&table) < 8 && depth(&statements) < 8);
    }

    #[test]
    fn every_chain_counts() {
        for link in [
            " + x",
            " >> x",
            " > x",
            " == x",
            " && x",
            ".xy",
            "[0]",
            " + f(x, x)",
            " + array<u32, 1>().x",
            " {} else if x",
        ] {
            assert!(depth(&format!("x{}", link.repeat(100))) >= 100, "{link}");
        }
        for prefix in ["-", "!", "~", "*&", "&"] {
            assert!(
                depth(&format!("{}x", prefix.repeat(100))) >= 100,
                "{prefix}"
            );
        }
    }
}
