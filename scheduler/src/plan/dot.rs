//! A plan as Graphviz source.

use std::fmt::{self, Display, Formatter};

use super::{EdgeKind, Plan, program::Index};

pub(super) struct Dot<'a>(pub &'a Plan);

impl Display for Dot<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (plan, graph) = (self.0, self.0.graph.data());
        writeln!(
            f,
            "digraph kernelgraph {{\n  node [shape=box, style=rounded];"
        )?;
        self.nodes(f, None)?;
        for edge in plan.edges() {
            let label = (edge.resource).map_or("after", |it| &graph.resources[it.key].name);
            let style = match edge.kind {
                EdgeKind::ReadAfterWrite => "solid",
                EdgeKind::WriteAfterWrite | EdgeKind::WriteAfterRead => "dashed",
                EdgeKind::Explicit => "dotted",
            };
            writeln!(
                f,
                "  n{} -> n{} [label={}, style={style}];",
                plan.program.indices[edge.from.key],
                plan.program.indices[edge.to.key],
                Quoted(label)
            )?;
        }
        writeln!(f, "}}")
    }
}

impl Dot<'_> {
    fn nodes(&self, f: &mut Formatter<'_>, block: Option<Index>) -> fmt::Result {
        let plan = self.0;
        for index in plan.program.children(block) {
            let name = plan.graph.data().node_name(plan.program.entry(index).key);
            let look = if plan.is_live_at(index) {
                ""
            } else {
                ", style=\"rounded,dashed\", color=gray, fontcolor=gray"
            };
            let has_body = plan.program.subtree(index).len() > 1;
            if has_body {
                writeln!(f, "  subgraph cluster_{index} {{")?;
            }
            writeln!(f, "  n{index} [label={}{look}];", Quoted(&name))?;
            if has_body {
                self.nodes(f, Some(index))?;
                writeln!(f, "  }}")?;
            }
        }
        Ok(())
    }
}

/// Text as a DOT string that Graphviz shows as it is.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        for c in self.0.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '&' => f.write_str("&amp;")?,
                _ if c.is_control() => write!(f, "\\{}", c.escape_unicode())?,
                _ => write!(f, "{c}")?,
            }
        }
        f.write_str("\"")
    }
}
