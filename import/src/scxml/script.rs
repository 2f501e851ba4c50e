//! Parses the part of ECMAScript that our language can say too.

use crate::finding::excerpt;

/// How many operators and brackets an expression may have.
const MAX_OPERATORS: usize = 150;

/// By how tightly they bind, loosest first. Of two with the same beginning, the longer is first.
const BINARY: [&[&str]; 6] =
    [&["||"], &["&&"], &["===", "!==", "==", "!="], &["<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];

#[derive(Clone, Debug)]
pub(super) enum Expr {
    Number(f64),
    Text(String),
    Bool(bool),
    /// A name, with those after its dots.
    Path(Vec<String>),
    Call(String, Vec<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
}

/// `name = value`, which `+=` and `++` are written out to.
pub(super) struct Assignment {
    pub(super) name: String,
    pub(super) value: Expr,
    /// It came with `var` or the like.
    pub(super) declares: bool,
}

/// Why something is not translated.
pub(super) type Outcome<T> = Result<T, String>;

pub(super) fn expression(text: &str) -> Outcome<Expr> {
    let mut parser = Parser { rest: text, operators: 0 };
    let expr = parser.expr()?;
    parser.eat(";");
    if parser.is_at_end() { Ok(expr) } else { parser.stuck() }
}

pub(super) fn assignments(text: &str) -> Outcome<Vec<Assignment>> {
    let (mut parser, mut all) = (Parser { rest: text, operators: 0 }, Vec::new());
    while !parser.is_at_end() {
        if !parser.eat(";") {
            parser.operators = 0;
            all.push(parser.assignment()?);
        }
    }
    Ok(all)
}

struct Parser<'a> {
    rest: &'a str,
    operators: usize,
}

impl Parser<'_> {
    fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return,
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn is_at_end(&mut self) -> bool {
        self.skip_space();
        self.rest.is_empty()
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.skip_space();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Outcome<()> {
        if self.eat(symbol) { Ok(()) } else { self.stuck() }
    }

    fn stuck<T>(&self) -> Outcome<T> {
        Err(match self.rest {
            "" => "it ends too early".into(),
            rest => format!("only simple ECMAScript is read, and it ends at `{}`", excerpt(rest)),
        })
    }

    fn count(&mut self) -> Outcome<()> {
        self.operators += 1;
        if self.operators > MAX_OPERATORS { Err(format!("it has more than {MAX_OPERATORS} parts")) } else { Ok(()) }
    }

    fn word(&mut self) -> Outcome<String> {
        self.skip_space();
        let end = self.rest.find(|next: char| !next.is_alphanumeric() && !"_$".contains(next));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        if word.is_empty() {
            return self.stuck();
        }
        self.rest = rest;
        Ok(word.into())
    }

    fn assignment(&mut self) -> Outcome<Assignment> {
        let step = |parser: &mut Self| [("++", "+"), ("--", "-")].into_iter().find(|(symbol, _)| parser.eat(symbol));
        let (before, mut name) = (step(self), self.word()?);
        let declares = ["var", "let", "const"].contains(&&*name);
        if declares {
            name = self.word()?;
        }
        let update = |operator, by| Expr::Binary(operator, Box::new([Expr::Path(vec![name.clone()]), by]));
        let compound = [("+=", "+"), ("-=", "-"), ("*=", "*"), ("/=", "/"), ("%=", "%")];
        let value = if let Some((_, operator)) = before.or_else(|| step(self)) {
            update(operator, Expr::Number(1.0))
        } else if let Some((_, operator)) = compound.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            update(operator, self.expr()?)
        } else {
            self.expect("=")?;
            self.expr()?
        };
        Ok(Assignment { name, value, declares })
    }

    fn expr(&mut self) -> Outcome<Expr> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.expr()?;
        self.expect(":")?;
        Ok(Expr::Conditional(Box::new([condition, then, self.expr()?])))
    }

    fn binary(&mut self, level: usize) -> Outcome<Expr> {
        let Some(operators) = BINARY.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1)?;
        while !self.is_at_step() {
            let Some(operator) = operators.iter().find(|operator| self.eat(operator)) else { break };
            left = Expr::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    /// `++` and `--` assign, so they are not two signs.
    fn is_at_step(&mut self) -> bool {
        self.skip_space();
        self.rest.starts_with("++") || self.rest.starts_with("--")
    }

    fn operand(&mut self) -> Outcome<Expr> {
        self.count()?;
        if self.is_at_step() {
            self.stuck()
        } else if self.eat("!") {
            Ok(Expr::Not(self.operand()?.into()))
        } else if self.eat("-") {
            Ok(Expr::Negate(self.operand()?.into()))
        } else if self.eat("(") {
            let inner = self.expr()?;
            self.expect(")").map(|()| inner)
        } else if let Some(quote) = ['\'', '"'].into_iter().find(|&quote| self.rest.starts_with(quote)) {
            self.text(quote)
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            self.number()
        } else {
            self.path()
        }
    }

    fn number(&mut self) -> Outcome<Expr> {
        let mut last = ' ';
        let ends = |next: char| {
            let is_sign = "+-".contains(next) && "eE".contains(std::mem::replace(&mut last, next));
            last = next;
            !(next.is_ascii_alphanumeric() || next == '.' || is_sign)
        };
        let (digits, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        let is_octal =
            digits.strip_prefix('0').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
        let Some(number) = digits.parse().ok().filter(|number: &f64| number.is_finite() && !is_octal) else {
            return self.stuck();
        };
        self.rest = rest;
        Ok(Expr::Number(number))
    }

    fn text(&mut self, quote: char) -> Outcome<Expr> {
        let (mut text, mut characters) = (String::new(), self.rest[1..].chars());
        loop {
            text.push(match characters.next() {
                Some(end) if end == quote => break,
                Some('\\') => match characters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some(itself @ ('\\' | '\'' | '"' | '/')) => itself,
                    _ => return self.stuck(),
                },
                Some(character) => character,
                None => return self.stuck(),
            });
        }
        self.rest = characters.as_str();
        Ok(Expr::Text(text))
    }

    fn path(&mut self) -> Outcome<Expr> {
        let mut path = vec![self.word()?];
        while self.eat(".") {
            path.push(self.word()?);
        }
        if !self.eat("(") {
            return Ok(match &path[..] {
                [word] if word == "true" || word == "false" => Expr::Bool(word == "true"),
                _ => Expr::Path(path),
            });
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.expr()?);
        }
        Ok(Expr::Call(path.join("."), arguments))
    }
}
