//! Colours for WGSL, and passable ones for TOML and JSON.

use egui::text::LayoutJob;
use egui::{Color32, FontId, TextFormat};
use kernelgraph_wgpu::internal::KEYWORDS;

use crate::theme::Palette;

const TYPES: &[&str] = &[
    "array", "atomic", "bool", "f16", "f32", "i32", "ptr", "sampler", "u32",
];
const TYPE_STEMS: &[&str] = &[
    "vec2", "vec3", "vec4", "mat2x", "mat3x", "mat4x", "texture_",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token {
    Plain,
    Comment,
    Keyword,
    Type,
    Call,
    Attribute,
    Number,
    Text,
}

pub fn highlight(source: &str, is_wgsl: bool, palette: &Palette) -> LayoutJob {
    let mut job = LayoutJob::default();
    for (token, text) in tokens(source, is_wgsl) {
        job.append(
            text,
            0.0,
            TextFormat::simple(FontId::monospace(12.5), colour(token, palette)),
        );
    }
    if source.is_empty() {
        job.append(
            "",
            0.0,
            TextFormat::simple(FontId::monospace(12.5), palette.text),
        );
    }
    job
}

fn colour(token: Token, palette: &Palette) -> Color32 {
    match token {
        Token::Plain => palette.text,
        Token::Comment => palette.edge.lerp_to_gamma(palette.weak, 0.5),
        Token::Keyword => palette.downstream,
        Token::Type => palette.upstream,
        Token::Call => palette.accent,
        Token::Attribute => palette.hue(3),
        Token::Number => palette.warning,
        Token::Text => palette.good,
    }
}

fn tokens(mut rest: &str, is_wgsl: bool) -> impl Iterator<Item = (Token, &str)> {
    std::iter::from_fn(move || {
        let (token, len) = next_token(rest, rest.chars().next()?, is_wgsl);
        let text;
        (text, rest) = rest.split_at(len);
        Some((token, text))
    })
}

fn next_token(text: &str, first: char, is_wgsl: bool) -> (Token, usize) {
    let start = first.len_utf8();
    let run = |goes_on: &dyn Fn(char) -> bool| {
        text[start..]
            .find(|c| !goes_on(c))
            .map_or(text.len(), |len| start + len)
    };
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    match first {
        '/' if is_wgsl && text.starts_with("//") => (Token::Comment, run(&|c| c != '\n')),
        '/' if is_wgsl && text.starts_with("/*") => (
            Token::Comment,
            text[2..].find("*/").map_or(text.len(), |len| len + 4),
        ),
        '#' if !is_wgsl => (Token::Comment, run(&|c| c != '\n')),
        '"' if !is_wgsl => {
            let end = run(&|c| c != '"' && c != '\n');
            (Token::Text, end + usize::from(text[end..].starts_with('"')))
        }
        '@' => (Token::Attribute, run(&in_word)),
        '0'..='9' => (Token::Number, run(&|c| in_word(c) || c == '.')),
        _ if in_word(first) => {
            let (word, after) = text.split_at(run(&in_word));
            let token = match word {
                _ if !is_wgsl && after.starts_with(" =") => Token::Call,
                _ if !is_wgsl && after.starts_with([']', '.']) => Token::Keyword,
                _ if !is_wgsl => Token::Plain,
                _ if KEYWORDS.contains(&word) => Token::Keyword,
                _ if TYPES.contains(&word)
                    || TYPE_STEMS.iter().any(|stem| word.starts_with(stem)) =>
                {
                    Token::Type
                }
                _ if after.starts_with('(') => Token::Call,
                _ => Token::Plain,
            };
            (token, word.len())
        }
        _ => (Token::Plain, run(&|c| !in_word(c) && !"/#\"@".contains(c))),
    }
}

#[test]
fn tokens_cover_the_text() {
    let source = "@compute fn größe() { let x: f32 = 1.5 / 2; } // é\n/* never closed";
    let tokens: Vec<_> = tokens(source, true).collect();
    assert_eq!(
        tokens.iter().map(|token| token.1).collect::<String>(),
        source
    );
    let coloured: Vec<_> = tokens
        .iter()
        .filter(|token| token.0 != Token::Plain)
        .map(|token| token.1)
        .collect();
    assert_eq!(
        coloured,
        [
            "@compute",
            "fn",
            "größe",
            "let",
            "f32",
            "1.5",
            "2",
            "// é",
            "/* never closed"
        ]
    );
}
