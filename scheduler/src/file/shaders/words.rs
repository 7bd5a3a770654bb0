//! Just enough of WGSL's lexical rules to find directives and names outside comments.

use std::ops::Range;

const LINE_BREAKS: [char; 7] = ['\n', '\x0b', '\x0c', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// The text with spaces in place of its comments, so that every byte keeps its place.
///
/// A comment that is never closed stays, for the parser to report, and hides all after it from the second result.
pub(super) fn without_comments(text: &str) -> (String, usize) {
    let (mut code, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find(['/', '"']) {
        code.push_str(&rest[..at]);
        rest = &rest[at..];
        let line = || rest.find(LINE_BREAKS).unwrap_or(rest.len());
        let (len, is_comment) = match rest.as_bytes() {
            [b'/', b'/', ..] => (line(), true),
            [b'/', b'*', ..] => match block_comment(rest) {
                Some(len) => (len, true),
                None => {
                    let visible = code.len();
                    return (code + rest, visible);
                }
            },
            // A directive's path may hold two slashes.
            [b'"', ..] => match rest[1..].find(['"', '\n']) {
                Some(end) if rest[1 + end..].starts_with('"') => (end + 2, false),
                _ => (1, false),
            },
            _ => (1, false),
        };
        match is_comment {
            true => code.extend(
                rest[..len]
                    .bytes()
                    .map(|it| if it == b'\n' { '\n' } else { ' ' }),
            ),
            false => code.push_str(&rest[..len]),
        }
        rest = &rest[len..];
    }
    (code + rest, text.len())
}

/// Block comments nest.
fn block_comment(text: &str) -> Option<usize> {
    let (mut at, mut open) = (2, 1_usize);
    while open > 0 {
        (at, open) = match text.as_bytes()[at..] {
            [b'/', b'*', ..] => (at + 2, open + 1),
            [b'*', b'/', ..] => (at + 2, open - 1),
            [_, ..] => (at + 1, open),
            [] => return None,
        };
    }
    Some(at)
}

/// A name, a number, or any other single character.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub start: usize,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_number(self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_digit())
    }

    pub fn is_name(self) -> bool {
        !self.is_number() && self.text.starts_with(in_name)
    }
}

/// Any character beyond ASCII counts, as the parser refuses those that may not be in a name.
fn in_name(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || character == '_'
        || !(character.is_ascii() || character.is_whitespace())
}

/// The tokens of code that has no comments.
pub(super) fn tokens(code: &str) -> impl Iterator<Item = Token<'_>> + Clone {
    let mut rest = code;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let len = if first.is_ascii_digit() {
            let exponent = if rest.starts_with("0x") { b'p' } else { b'e' };
            let belongs = |pair: &&[u8]| match pair[1] {
                b'+' | b'-' => pair[0].to_ascii_lowercase() == exponent,
                byte => byte == b'.' || byte.is_ascii_alphanumeric(),
            };
            1 + rest.as_bytes().windows(2).take_while(belongs).count()
        } else if in_name(first) {
            rest.len() - rest.trim_start_matches(in_name).len()
        } else {
            first.len_utf8()
        };
        let token = Token {
            start: code.len() - rest.len(),
            text: &rest[..len],
        };
        rest = &rest[len..];
        Some(token)
    })
}

/// The first token that shows code to be WESL. No valid WGSL has one.
pub(super) fn first_of_wesl(code: &str) -> Option<Token<'_>> {
    let before = std::iter::once(";").chain(tokens(code).map(|token| token.text));
    let mut pairs = before.zip(tokens(code));
    let found = pairs.find(|(before, token)| {
        matches!(
            (*before, token.text),
            (";" | "}", "import") | ("@", "if" | "publish") | (":", ":")
        )
    });
    found.map(|pair| pair.1)
}
