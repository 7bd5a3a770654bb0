//! The names that a module declares.

use super::Module;
use crate::syntax::Kind;

impl Module {
    /// The names of its functions, entry points included.
    pub fn functions(&self) -> impl Iterator<Item = &str> + Clone {
        let declarations = self.syntax.declarations.iter();
        let functions = declarations.filter(|it| matches!(it.kind, Kind::Function(_)));
        functions.map(|it| self.name(it))
    }

    /// `source`, which it was parsed from, with `prefix` before each name that it declares at module scope.
    ///
    /// Other code can then be added to it with no clash.
    pub fn with_prefix(&self, source: &str, prefix: &str) -> String {
        let names = self
            .syntax
            .declarations
            .iter()
            .flat_map(|it| it.mentions.iter().chain([&it.name]));
        let declared = names.filter(|it| self.scope[it.symbol.0 as usize].is_some());
        let starts =
            std::collections::BTreeSet::from_iter(declared.map(|it| it.span.range().start));
        let (mut text, mut done) = (String::new(), 0);
        for start in starts {
            text.extend([&source[done..start], prefix]);
            done = start;
        }
        text + &source[done..]
    }
}
