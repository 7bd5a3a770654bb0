//! The directives that WGSL projects have taken from C: `#include`, `#import`, `#define` and the conditions.

use std::{ops::Range, path::Path, rc::Rc, sync::Arc};

use foldhash::{HashMap, HashSet};
use kernelgraph_ir::{Source, SourceBuilder, SourceFile};

use super::{
    Part, ShaderOptions, condition, not_found,
    words::{Token, tokens, without_comments},
};
use crate::{
    Error, ErrorKind, Result,
    error::unknown_name,
    file::{
        limits::{EXPANDED_BYTES, INCLUDE_DEPTH, INCLUDES, TOTAL_EXPANDED_BYTES},
        reader::Reader,
    },
    graph::formula::Outcome,
};

const DIRECTIVES: [&str; 12] = [
    "include", "import", "define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif",
    "error", "pragma",
];
const NAGA_OIL: &str =
    "this is naga_oil's dialect, which kernelgraph does not read; WESL has the same imports";

pub(super) fn expand(
    reader: &mut Reader,
    parts: &[Part],
    options: &ShaderOptions,
) -> Result<Source> {
    let given = options
        .defines
        .iter()
        .map(|(name, text)| (name.clone(), text.as_deref().map(Rc::from)));
    let mut expander = Expander {
        reader,
        options,
        defines: given.collect(),
        source: SourceBuilder::new(&parts[0].file),
        open: Vec::new(),
        seen: HashMap::default(),
        includes: 0,
        bytes: 0,
    };
    parts.iter().try_for_each(|part| expander.file(part))?;
    Ok(expander.source.finish())
}

struct Expander<'a, 'files> {
    reader: &'a mut Reader<'files>,
    options: &'a ShaderOptions,
    defines: HashMap<String, Option<Rc<str>>>,
    source: SourceBuilder,
    /// The files that are being expanded, outermost first.
    open: Vec<Arc<SourceFile>>,
    /// Each file so far, and whether it has `#pragma once`.
    seen: HashMap<*const SourceFile, bool>,
    includes: usize,
    /// The bytes that were read or written.
    bytes: usize,
}

/// An `#if` whose `#endif` is yet to come.
struct Condition {
    at: Range<usize>,
    is_on: bool,
    /// Whether no later branch can be taken.
    is_decided: bool,
    has_else: bool,
}

/// A line that starts with `#`.
struct Directive<'a> {
    part: &'a Part,
    at: Range<usize>,
    name: &'a str,
    rest: &'a str,
}

impl Directive<'_> {
    fn error(&self, kind: ErrorKind, message: impl std::fmt::Display) -> Error {
        self.part.error(kind, self.at.clone(), message)
    }

    fn fault(&self, message: impl std::fmt::Display) -> Error {
        self.error(ErrorKind::Shader, message)
    }

    /// The name that it starts with, and what follows that.
    fn named(&self) -> Result<(&str, &str)> {
        let name = tokens(self.rest).next().filter(|it| it.is_name());
        let name = name.ok_or_else(|| self.fault(format_args!("`#{}` needs a name", self.name)))?;
        Ok((name.text, &self.rest[name.range().end..]))
    }

    fn only_name(&self) -> Result<&str> {
        let (name, rest) = self.named()?;
        self.end(rest).map(|()| name)
    }

    fn end(&self, rest: &str) -> Result<()> {
        match rest.trim() {
            "" => Ok(()),
            rest => Err(self.fault(format_args!(
                "`{rest:.40}` does not belong in this `#{}`",
                self.name
            ))),
        }
    }
}

impl Expander<'_, '_> {
    fn file(&mut self, part: &Part) -> Result<()> {
        self.spend(part.file.text().len())
            .map_err(|it| part.error(ErrorKind::Unsupported, 0..0, it))?;
        let (code, visible) = without_comments(part.file.text());
        if visible < code.len() {
            return Err(part.error(
                ErrorKind::Shader,
                visible..visible + 2,
                "this comment is never closed",
            ));
        }
        self.seen.entry(Arc::as_ptr(&part.file)).or_default();
        self.open.push(part.file.clone());
        let (mut conditions, mut end) = (Vec::<Condition>::new(), 0);
        let mut lines = code.split_inclusive('\n');
        while let Some(line) = lines.next() {
            let start = end;
            end += line.len();
            if !line.trim_start().starts_with('#') {
                if conditions.last().is_none_or(|it| it.is_on) {
                    self.code(part, line, start)?;
                }
                continue;
            }
            let at = end - line.trim_start().len()..start + line.trim_end().len();
            let mut text = line.trim()[1..].to_owned();
            while text.ends_with('\\')
                && let Some(next) = lines.next()
            {
                end += next.len();
                text.pop();
                text = text + " " + next.trim();
            }
            let name = tokens(&text).next().map_or(0..0, Token::range);
            let (name, rest) = (&text[name.clone()], &text[name.end..]);
            self.directive(
                &Directive {
                    part,
                    at,
                    name,
                    rest,
                },
                &mut conditions,
            )?;
        }
        if let Some(open) = conditions.pop() {
            return Err(part.error(
                ErrorKind::Shader,
                open.at,
                "this condition has no `#endif` in its file",
            ));
        }
        self.open.pop();
        self.source.push("\n", &part.file, code.len()..code.len());
        Ok(())
    }

    fn directive(&mut self, line: &Directive, conditions: &mut Vec<Condition>) -> Result<()> {
        let is_on = conditions.last().is_none_or(|it| it.is_on);
        let unopened = || line.fault(format_args!("this `#{}` follows no `#if`", line.name));
        match line.name {
            "if" | "ifdef" | "ifndef" => {
                let holds = is_on && self.holds(line)?;
                let (at, is_decided) = (line.at.clone(), holds || !is_on);
                conditions.push(Condition {
                    at,
                    is_on: holds,
                    is_decided,
                    has_else: false,
                });
            }
            "elif" | "else" => {
                let open = conditions.last_mut().ok_or_else(unopened)?;
                if std::mem::replace(&mut open.has_else, line.name == "else") {
                    return Err(
                        line.fault(format_args!("this `#{}` follows an `#else`", line.name))
                    );
                }
                if open.has_else {
                    line.end(line.rest)?;
                }
                open.is_on = !open.is_decided && (open.has_else || self.holds(line)?);
                open.is_decided |= open.is_on;
            }
            "endif" => _ = conditions.pop().ok_or_else(unopened)?,
            _ if !is_on => {}
            "include" | "import" => self.include(line)?,
            "define" => self.define(line)?,
            "undef" if self.options.defines.contains_key(line.only_name()?) => {}
            "undef" => _ = self.defines.remove(line.only_name()?),
            "error" => return Err(line.fault(line.rest.trim().trim_matches('"'))),
            "pragma" if line.rest.trim() == "once" => {
                _ = self.seen.insert(Arc::as_ptr(&line.part.file), true)
            }
            "pragma" => {
                return Err(line.error(ErrorKind::Unsupported, "the only pragma is `#pragma once`"));
            }
            "define_import_path" | "{" => return Err(line.error(ErrorKind::Unsupported, NAGA_OIL)),
            other => return Err(line.fault(unknown_name("directive", other, DIRECTIVES))),
        }
        Ok(())
    }

    /// A shader's own `#define` is a default, so one that was given from outside stays.
    fn define(&mut self, line: &Directive) -> Result<()> {
        let (name, text) = line.named()?;
        if text.starts_with('(') {
            let cause = "a `#define` cannot take arguments; write a WGSL function";
            return Err(line.error(ErrorKind::Unsupported, cause));
        }
        if !self.options.defines.contains_key(name) {
            let text = Some(text.trim()).filter(|it| !it.is_empty());
            self.defines.insert(name.to_owned(), text.map(Rc::from));
        }
        Ok(())
    }

    fn holds(&mut self, line: &Directive) -> Result<bool> {
        if line.name.ends_with("def") {
            return Ok(self.defines.contains_key(line.only_name()?) == (line.name == "ifdef"));
        }
        let text = self.replace_in_condition(line.rest);
        (text.and_then(|text| condition::holds(&text)))
            .map_err(|cause| line.fault(format_args!("in this condition: {cause}")))
    }

    /// A name that is not defined is 0, and one that is defined with no text is 1.
    fn replace_in_condition(&mut self, condition: &str) -> Outcome<String> {
        let (mut text, mut end, mut all) = (String::new(), 0, tokens(condition));
        while let Some(token) = all.next() {
            text += &condition[end..token.start];
            end = token.range().end;
            match token.text {
                "defined" => {
                    let (name, last) = match all.next() {
                        Some(open) if open.text == "(" => {
                            (all.next(), all.next().filter(|it| it.text == ")"))
                        }
                        name => (name, name),
                    };
                    let (name, last) = name
                        .filter(|it| it.is_name())
                        .zip(last)
                        .ok_or("`defined` needs a name")?;
                    text += if self.defines.contains_key(name.text) {
                        " 1 "
                    } else {
                        " 0 "
                    };
                    end = last.range().end;
                }
                name => {
                    let mut replaced = String::new();
                    self.replace(name, &mut HashSet::default(), &mut replaced)?;
                    let mut done = 0;
                    for left in tokens(&replaced)
                        .filter(|it| it.is_name() && !matches!(it.text, "true" | "false"))
                    {
                        let is_flag = matches!(self.defines.get(left.text), Some(None));
                        text.extend([&replaced[done..left.start], if is_flag { "1" } else { "0" }]);
                        done = left.range().end;
                    }
                    text += &replaced[done..];
                }
            }
        }
        Ok(text)
    }

    fn include(&mut self, line: &Directive) -> Result<()> {
        let written = line.rest.trim().trim_end_matches(';').trim_end();
        let is_import = line.name == "import";
        if is_import
            && (written.contains("::") || written.contains(" as ") || written.contains('{'))
        {
            return Err(line.error(ErrorKind::Unsupported, NAGA_OIL));
        }
        let name = written.trim_matches(['"', '<', '>']).replace('\\', "/");
        if name.is_empty() {
            return Err(line.fault(format_args!("`#{}` needs a file", line.name)));
        }
        let names = match Path::new(&name).extension() {
            Some(_) => vec![name.clone()],
            None => vec![format!("{name}.wgsl"), name.clone()],
        };
        let folders =
            std::iter::once(line.part.folder()).chain(self.options.include.iter().map(Path::new));
        let tried =
            Vec::from_iter(folders.flat_map(|folder| names.iter().map(|name| folder.join(name))));
        let found = self
            .reader
            .find_shader(&tried)
            .map_err(|it| line.error(it.kind(), it))?;
        let part = found.ok_or_else(|| {
            line.error(ErrorKind::File, not_found(format_args!("`{name}`"), &tried))
        })?;
        if (self.seen.get(&Arc::as_ptr(&part.file))).is_some_and(|&is_once| is_once || is_import) {
            return Ok(());
        }
        // A file with a guard may come round once, and then includes nothing.
        let mut entries =
            (0..self.open.len()).filter(|&at| Arc::ptr_eq(&self.open[at], &part.file));
        if let (Some(first), Some(second)) = (entries.next(), entries.next()) {
            let cycle =
                Vec::from_iter(self.open[first..=second].iter().map(|it| &*it.start().file));
            let cause = format_args!(
                "these files include one another in a cycle: {}",
                cycle.join(" -> ")
            );
            return Err(line.error(ErrorKind::Cycle, cause));
        }
        self.includes += 1;
        if self.includes > INCLUDES || self.open.len() > INCLUDE_DEPTH {
            let cause = format_args!(
                "a shader is past the limit of {INCLUDES} includes, nested {INCLUDE_DEPTH} deep"
            );
            return Err(line.error(ErrorKind::Unsupported, cause));
        }
        self.file(&part)
    }

    /// Copies a line that starts at byte `start`, with its defined names replaced.
    fn code(&mut self, part: &Part, line: &str, start: usize) -> Result<()> {
        let mut copied = 0;
        for token in tokens(line) {
            let (before, own) = (
                start + copied..start + token.start,
                start + token.start..start + token.range().end,
            );
            if token.text == "#" && line[token.start..].starts_with("#{") {
                return Err(part.error(ErrorKind::Unsupported, own, NAGA_OIL));
            }
            if let Some(Some(_)) = self.defines.get(token.text) {
                let mut text = String::new();
                let replaced = self.replace(token.text, &mut HashSet::default(), &mut text);
                replaced.map_err(|cause| part.error(ErrorKind::Unsupported, own.clone(), cause))?;
                self.source
                    .push(&line[copied..token.start], &part.file, before);
                self.source.push(&text, &part.file, own);
                copied = token.range().end;
            }
        }
        self.source.push(
            &line[copied..],
            &part.file,
            start + copied..start + line.len(),
        );
        Ok(())
    }

    /// Appends what a name or another token stands for. A name is not replaced within its own text.
    fn replace(
        &mut self,
        token: &str,
        open: &mut HashSet<String>,
        out: &mut String,
    ) -> Outcome<()> {
        let text = self.defines.get(token).cloned().flatten();
        let Some(text) = text.filter(|_| open.insert(token.to_owned())) else {
            *out += token;
            return Ok(());
        };
        if open.len() > INCLUDE_DEPTH {
            return Err(format!(
                "defined names are nested past the limit of {INCLUDE_DEPTH}"
            ));
        }
        self.spend(text.len())?;
        // `a -N` must not become `a --1`.
        if text.starts_with(['-', '+']) {
            out.push(' ');
        }
        let mut end = 0;
        for inner in tokens(&text) {
            *out += &text[end..inner.start];
            end = inner.range().end;
            self.replace(inner.text, open, out)?;
        }
        open.remove(token);
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Outcome<()> {
        self.bytes += bytes;
        self.reader.expanded_bytes += bytes;
        match self.bytes <= EXPANDED_BYTES && self.reader.expanded_bytes <= TOTAL_EXPANDED_BYTES {
            true => Ok(()),
            false => Err(format!(
                "the directives expand past the limit of {} MiB for a shader, or {} MiB for a graph",
                EXPANDED_BYTES >> 20,
                TOTAL_EXPANDED_BYTES >> 20
            )),
        }
    }
}
