//! Reads a module: its directives, and then its declarations.

use std::mem::take;

use super::{
    Declaration, Field, Function, Initializer, Instruction, Kind, Name, Syntax,
    lexer::{TokenKind, tokenize},
    parser::{Parser, Scopes},
};
use crate::{Result, diagnostic::ensure};

/// The parts of WGSL that a `requires` directive can name, and that we have.
const LANGUAGE_EXTENSIONS: [&str; 12] = [
    "readonly_and_readwrite_storage_textures",
    "packed_4x8_integer_dot_product",
    "unrestricted_pointer_parameters",
    "pointer_composite_access",
    "uniform_buffer_standard_layout",
    "texture_and_sampler_let",
    "texture_formats_tier1",
    "subgroup_id",
    "subgroup_uniformity",
    "linear_indexing",
    "immediate_address_space",
    "fragment_depth",
];

pub(crate) fn parse(source: &str) -> Result<Syntax> {
    let mut parser = Parser::new(source, tokenize(source)?);
    parser.directives()?;
    while parser.kind() != TokenKind::End {
        if !parser.eat(";") {
            let declaration = parser.declaration()?;
            parser.syntax.declarations.push(declaration);
        }
    }
    Ok(parser.syntax)
}

impl Parser<'_> {
    fn directives(&mut self) -> Result<()> {
        loop {
            if self.eat("enable") {
                let names = self.extensions()?;
                self.syntax.enabled.extend(names);
            } else if self.eat("requires") {
                for Name { symbol, span } in self.extensions()? {
                    let name = &self.syntax[symbol];
                    let is_known = LANGUAGE_EXTENSIONS.contains(&name);
                    ensure!(is_known, span, "kernelgraph lacks the extension `{name}`");
                }
            } else if self.eat("diagnostic") {
                self.words()?;
            } else {
                return Ok(());
            }
            self.expect(";")?;
        }
    }

    fn extensions(&mut self) -> Result<Vec<Name>> {
        let mut names = vec![self.name()?];
        while self.eat(",") && self.peek() != ";" {
            names.push(self.name()?);
        }
        Ok(names)
    }

    fn declaration(&mut self) -> Result<Declaration> {
        let (attributes, text) = (self.attributes(None)?, self.peek());
        match text {
            "alias" | "const" | "const_assert" | "fn" | "override" | "struct" | "var" => {}
            "enable" | "requires" | "diagnostic" => {
                return Err(self.unexpected("a declaration, as directives come before them all"));
            }
            _ => return Err(self.unexpected("a declaration")),
        }
        let keyword = self.word();
        let words = match text {
            "var" => self.template(Self::name)?,
            _ => Vec::new(),
        };
        let name = match text {
            "const_assert" => keyword,
            _ => self.new_name()?,
        };
        let kind = match text {
            "alias" => {
                self.expect("=")?;
                Kind::Alias(self.code(Self::elaborated_name)?)
            }
            "const" => Kind::Const(self.initializer(true)?),
            "const_assert" => Kind::Assertion(self.code(Self::value)?),
            "fn" => Kind::Function(self.scoped(|parser| parser.function(name))?),
            "override" => Kind::Override(self.initializer(false)?),
            "struct" => Kind::Struct(self.list(["{", "}"], |parser| parser.field("member"))?),
            _ => Kind::Variable(words, self.initializer(false)?),
        };
        if !matches!(kind, Kind::Function(_) | Kind::Struct(_)) {
            self.expect(";")?;
        }
        self.scopes = Scopes::default();
        Ok(Declaration {
            name,
            attributes,
            kind,
            mentions: take(&mut self.mentions),
        })
    }

    pub fn initializer(&mut self, needs_value: bool) -> Result<Initializer> {
        let ty = self.eat(":").then(|| self.code(Self::elaborated_name));
        let ty = ty.transpose()?;
        let has_value = needs_value || ty.is_none() || self.peek() == "=";
        let value = has_value.then(|| self.expect("=").and_then(|()| self.code(Self::value)));
        Ok(Initializer {
            ty,
            value: value.transpose()?,
        })
    }

    fn field(&mut self, place: &str) -> Result<Field> {
        let (attributes, name) = (self.attributes(Some(place))?, self.new_name()?);
        self.expect(":")?;
        Ok(Field {
            name,
            attributes,
            ty: self.code(Self::elaborated_name)?,
        })
    }

    fn function(&mut self, name: Name) -> Result<Function> {
        let parameters = self.list(["(", ")"], |parser| parser.field("parameter"))?;
        let result = self.eat("->").then(|| {
            self.attributes(Some("result"))?;
            self.code(Self::elaborated_name)
        });
        let result = result.transpose()?;
        for parameter in &parameters {
            self.declare(parameter.name)?;
        }
        let body = self.code(|parser| {
            let goes_on = parser.braces()?.goes_on;
            ensure!(
                !goes_on || result.is_none(),
                name.span,
                "`{}` can reach its end without returning a value",
                &parser.syntax[name.symbol]
            );
            Ok(())
        })?;
        let last = self.syntax.code[body.clone()].last();
        let ends_in_return = matches!(last, Some((Instruction::Return(_), _)));
        Ok(Function {
            parameters,
            result,
            body,
            locals: self.scopes.count,
            returns_early: take(&mut self.returns) > u32::from(ends_in_return),
        })
    }
}
