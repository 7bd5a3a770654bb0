//! Prints a linked declaration, and finds where each of its tokens was written.
//!
//! The syntax tree knows where each statement was. Parsing the printed code gives the same statements, which pairs the
//! two texts up. Within a statement the tokens come in the same order, but for paths, conditions and commas.

use std::ops::Range;

use foldhash::HashSet;
use kernelgraph_ir::SourceBuilder;
use wesl::syntax::{
    CompoundStatement, GlobalDeclaration, GlobalDeclarationNode, Statement, TranslationUnit,
};

use super::modules::Module;
use crate::file::shaders::words::{Token, tokens};

/// How far ahead to look for a token, past code that a condition removed.
const LOOK_AHEAD: usize = 256;

pub(super) fn print(
    declaration: &GlobalDeclarationNode,
    module: &Module,
    globals: &HashSet<String>,
    source: &mut SourceBuilder,
) {
    let (printed, span) = (
        format!("{}\n", declaration.node()),
        declaration.span().range(),
    );
    let again = printed.parse::<TranslationUnit>().unwrap_or_default();
    let again = again
        .global_declarations
        .first()
        .map(|it| starts(it))
        .unwrap_or_default();
    let inner = again.into_iter().zip(starts(declaration));
    let cuts = Vec::from_iter(
        [(0, span.start)]
            .into_iter()
            .chain(inner)
            .chain([(printed.len(), span.end)]),
    );
    for pair in cuts.windows(2) {
        let [(start, from), (end, to)] = [pair[0], pair[1]];
        let written = without_conditions(module.code.get(from..to).unwrap_or_default());
        let (text, mut rest) = (&printed[start..end], &written[..]);
        let (mut done, mut place) = (0, 0..0);
        for token in tokens(text) {
            source.push(
                &text[done..token.start],
                &module.part.file,
                from + place.end..from + place.end,
            );
            place = take(token, &mut rest, globals).unwrap_or(place);
            source.push(
                token.text,
                &module.part.file,
                from + place.start..from + place.end,
            );
            done = token.range().end;
        }
        source.push(
            &text[done..],
            &module.part.file,
            from + place.end..from + place.end,
        );
    }
}

/// Where each statement or member starts, in order.
fn starts(declaration: &GlobalDeclaration) -> Vec<usize> {
    let mut all = Vec::new();
    match declaration {
        GlobalDeclaration::Function(function) => add_starts(&function.body, &mut all),
        GlobalDeclaration::Struct(it) => {
            all.extend(it.members.iter().map(|it| it.span().range().start))
        }
        _ => {}
    }
    all
}

fn add_starts(block: &CompoundStatement, all: &mut Vec<usize>) {
    for statement in block.statements.iter().filter(|it| !it.is_void()) {
        all.push(statement.span().range().start);
        let bodies = match statement.node() {
            Statement::Compound(body) => vec![body],
            Statement::For(it) => vec![&it.body],
            Statement::While(it) => vec![&it.body],
            Statement::Loop(it) => [&it.body]
                .into_iter()
                .chain(it.continuing.iter().map(|it| &it.body))
                .collect(),
            Statement::Switch(it) => it.clauses.iter().map(|it| &it.body).collect(),
            Statement::If(it) => {
                let others = it.else_if_clauses.iter().map(|it| &it.body);
                let last = it.else_clause.iter().map(|it| &it.body);
                [&it.if_clause.body]
                    .into_iter()
                    .chain(others)
                    .chain(last)
                    .collect()
            }
            _ => Vec::new(),
        };
        bodies.into_iter().for_each(|body| add_starts(body, all));
    }
}

/// The tokens of some code, less each `@if(…)`, `@elif(…)` and `@else`.
fn without_conditions(code: &str) -> Vec<Token<'_>> {
    let (mut kept, mut all) = (Vec::new(), tokens(code).peekable());
    while let Some(token) = all.next() {
        let is_condition =
            |next: &Token| token.text == "@" && matches!(next.text, "if" | "elif" | "else");
        match all.next_if(is_condition) {
            None => kept.push(token),
            Some(keyword) if keyword.text == "else" => {}
            Some(_) => {
                let mut open = 0;
                all.find(|inner| {
                    open += i32::from(inner.text == "(") - i32::from(inner.text == ")");
                    open == 0
                });
            }
        }
    }
    kept
}

/// Takes what was written for a printed token from the front of `rest`, if anything was.
fn take(printed: Token, rest: &mut &[Token], globals: &HashSet<String>) -> Option<Range<usize>> {
    let is_word = |token: &Token| token.is_name() || token.is_number();
    let mut ahead = rest.iter().take(LOOK_AHEAD);
    let first = if globals.contains(printed.text) || printed.is_number() {
        // It may have been written under another name, or in another form.
        ahead.position(is_word)?
    } else if printed.is_name() {
        ahead.position(|it| it.text == printed.text)?
    } else {
        ahead
            .take_while(|it| !is_word(it))
            .position(|it| it.text == printed.text)?
    };
    let mut last = first;
    while let [_, a, b, _, ..] = rest[last..]
        && [a.text, b.text] == [":", ":"]
    {
        last += 3;
    }
    let taken = rest[first].start..rest[last].range().end;
    *rest = &rest[last + 1..];
    Some(taken)
}
