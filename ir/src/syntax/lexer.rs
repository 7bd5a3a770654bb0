//! Splits source into tokens, and tells the brackets of a template list from comparisons as WGSL prescribes.

use crate::{
    Result, Span,
    diagnostic::{bail, ensure},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Word,
    Number,
    Punctuation,
    TemplateStart,
    TemplateEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

const LINE_BREAKS: [char; 7] = ['\n', '\x0b', '\x0c', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// The tokens of `source`. The last is [`TokenKind::End`].
pub(super) fn tokenize(source: &str) -> Result<Vec<Token>> {
    let fits = u32::try_from(source.len()).is_ok();
    ensure!(fits, Span::default(), "a module must be smaller than 4 GiB");
    let mut lexer = Lexer {
        source,
        // Some editors start a file with a byte order mark.
        rest: source.trim_start_matches('\u{feff}'),
        tokens: Vec::with_capacity(source.len() / 4),
        candidates: Vec::new(),
        depth: 0,
    };
    loop {
        lexer.skip_blanks()?;
        match lexer.rest.as_bytes() {
            [] => break,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => lexer.number(),
            _ if lexer.rest.starts_with(starts_word) => {
                let end = lexer.rest.find(|c| !unicode_ident::is_xid_continue(c));
                lexer.take(TokenKind::Word, end.unwrap_or(lexer.rest.len()));
            }
            _ => lexer.punctuation()?,
        }
    }
    // An error at the end points at the last token, which a reader can find.
    let span = lexer.tokens.last().map(|last| last.span);
    lexer.tokens.push(Token {
        kind: TokenKind::End,
        span: span.unwrap_or_default(),
    });
    Ok(lexer.tokens)
}

fn starts_word(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

struct Lexer<'a> {
    source: &'a str,
    rest: &'a str,
    tokens: Vec<Token>,
    /// Each `<` that may yet start a template list: its token, and the brackets that were open before it.
    candidates: Vec<(usize, u32)>,
    depth: u32,
}

impl Lexer<'_> {
    fn next_span(&self, length: usize) -> Span {
        let start = self.source.len() - self.rest.len();
        Span {
            start: start as u32,
            end: (start + length) as u32,
        }
    }

    fn take(&mut self, kind: TokenKind, length: usize) {
        let span = self.next_span(length);
        self.tokens.push(Token { kind, span });
        self.rest = &self.rest[length..];
    }

    fn skip_blanks(&mut self) -> Result<()> {
        let is_blank = |c| matches!(c, ' ' | '\t' | '\u{200e}' | '\u{200f}');
        loop {
            self.rest = self
                .rest
                .trim_start_matches(|c| is_blank(c) || LINE_BREAKS.contains(&c));
            if self.rest.starts_with("//") {
                self.rest = self.rest.trim_start_matches(|c| !LINE_BREAKS.contains(&c));
            } else if self.rest.starts_with("/*") {
                self.skip_block_comment()?;
            } else {
                return Ok(());
            }
        }
    }

    fn skip_block_comment(&mut self) -> Result<()> {
        let (mut at, mut open) = (2, 1_usize);
        while open > 0 {
            (at, open) = match self.rest.as_bytes()[at..] {
                [b'/', b'*', ..] => (at + 2, open + 1),
                [b'*', b'/', ..] => (at + 2, open - 1),
                [_, ..] => (at + 1, open),
                [] => bail!(self.next_span(2), "this comment is never closed"),
            };
        }
        self.rest = &self.rest[at..];
        Ok(())
    }

    /// Takes all that may belong to a number. The parser says what is wrong with it.
    fn number(&mut self) {
        let bytes = self.rest.as_bytes();
        let exponent = match bytes {
            [b'0', b'x' | b'X', ..] => b'p',
            _ => b'e',
        };
        let belongs = |pair: &&[u8]| match pair[1] {
            b'+' | b'-' => pair[0].to_ascii_lowercase() == exponent,
            byte => byte == b'.' || byte.is_ascii_alphanumeric(),
        };
        let length = 1 + bytes.windows(2).take_while(belongs).count();
        self.take(TokenKind::Number, length);
    }

    fn punctuation(&mut self) -> Result<()> {
        let bytes = self.rest.as_bytes();
        if bytes[0] == b'>'
            && let Some((start, _)) = self.candidates.pop_if(|last| last.1 == self.depth)
        {
            self.tokens[start].kind = TokenKind::TemplateStart;
            self.take(TokenKind::TemplateEnd, 1);
            return Ok(());
        }
        let length = match *bytes {
            [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => 3,
            [b'-', b'>', ..] => 2,
            [first, b'=', ..] if b"+-*/%&|^<>=!".contains(&first) => 2,
            [first, second, ..] if first == second && b"+-&|<>".contains(&first) => 2,
            [first, ..] if b"+-*/%&|^<>=!~()[]{}.,:;@".contains(&first) => 1,
            _ => {
                let found = self.rest.chars().next().unwrap_or_default();
                let span = self.next_span(found.len_utf8());
                bail!(span, "the character {found:?} is not part of WGSL");
            }
        };
        self.track_templates(&self.rest[..length]);
        self.take(TokenKind::Punctuation, length);
        Ok(())
    }

    fn track_templates(&mut self, text: &str) {
        let follows_word = self.tokens.last().map(|last| last.kind) == Some(TokenKind::Word);
        match text {
            "<" if follows_word => self.candidates.push((self.tokens.len(), self.depth)),
            "(" | "[" => self.depth += 1,
            ")" | "]" | "&&" | "||" => {
                while self
                    .candidates
                    .pop_if(|last| last.1 >= self.depth)
                    .is_some()
                {}
                self.depth = self.depth.saturating_sub(u32::from(text.len() == 1));
            }
            "==" | "!=" | "<=" | ">=" => {}
            _ if text.ends_with(['=', ';', '{', ':']) => {
                self.candidates.clear();
                self.depth = 0;
            }
            _ => {}
        }
    }
}
