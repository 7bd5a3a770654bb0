//! `enable` directives. naga refuses `enable subgroups;` and browsers require it, so both spellings are accepted.

use std::{borrow::Cow, ops::Range};

/// The tokens of WGSL source, without comments: words, and single other characters.
pub(super) fn tokens(source: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut rest = source;
    std::iter::from_fn(move || {
        rest = skip_blanks(rest);
        let start = source.len() - rest.len();
        let word = rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
        rest = after;
        Some((start..start + token.len(), token))
    })
}

fn skip_blanks(mut text: &str) -> &str {
    const LINE_BREAKS: [char; 7] = ['\n', '\x0b', '\x0c', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
    let mut open_comments = 0_usize;
    loop {
        text = text.trim_start();
        text = if let Some(rest) = text.strip_prefix("/*") {
            open_comments += 1;
            rest
        } else if open_comments == 0 {
            let Some(rest) = text.strip_prefix("//") else {
                return text;
            };
            rest.split_once(LINE_BREAKS).map_or("", |(_, rest)| rest)
        } else if let Some(rest) = text.strip_prefix("*/") {
            open_comments -= 1;
            rest
        } else {
            let Some(first) = text.chars().next() else {
                return text;
            };
            &text[first.len_utf8()..]
        };
    }
}

/// The tokens of each `enable` directive, from the keyword to the semicolon.
fn enables(source: &str) -> impl Iterator<Item = Vec<(Range<usize>, &str)>> {
    let mut tokens = tokens(source);
    let directives = std::iter::from_fn(move || {
        let keyword = tokens.next()?;
        let mut directive = vec![keyword];
        matches!(directive[0].1, "enable" | "requires" | "diagnostic").then_some(())?;
        while directive.last()?.1 != ";" {
            directive.push(tokens.next()?);
        }
        Some(directive)
    });
    directives.filter(|directive| directive[0].1 == "enable")
}

/// The extensions that the source enables.
pub(super) fn enabled(source: &str) -> Vec<&str> {
    let words = enables(source).flatten().map(|token| token.1);
    words
        .filter(|word| !matches!(*word, "enable" | "," | ";"))
        .collect()
}

/// Blanks `subgroups` out of the `enable` directives. Every other byte keeps its position.
pub(super) fn without_subgroups(source: &str) -> Cow<'_, str> {
    let mut result = Cow::Borrowed(source);
    for list in enables(source) {
        let Some(at) = list.iter().position(|token| token.1 == "subgroups") else {
            continue;
        };
        let mut blank = |span: &Range<usize>| {
            result
                .to_mut()
                .replace_range(span.clone(), &" ".repeat(span.len()))
        };
        blank(&list[at].0);
        if list[at + 1].1 == "," {
            blank(&list[at + 1].0);
        }
        if list
            .iter()
            .all(|token| matches!(token.1, "enable" | "subgroups" | "," | ";"))
        {
            list.iter().for_each(|token| blank(&token.0));
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::without_subgroups;

    #[test]
    fn only_the_directive_is_blanked() {
        for (source, expected) in [
            (
                "enable subgroups;\nfn f() {}",
                "                 \nfn f() {}",
            ),
            ("enable f16, subgroups;", "enable f16,          ;"),
            (
                "/* é /* */ */ enable subgroups, f16;",
                "/* é /* */ */ enable            f16;",
            ),
            (
                "// enable subgroups;\nconst subgroups = 1;",
                "// enable subgroups;\nconst subgroups = 1;",
            ),
        ] {
            assert_eq!(without_subgroups(source), expected);
        }
    }
}
