//! Generates random expressions from a small grammar. The same seed always gives the same expressions.

/// The grammar. Each kind of expression has a letter, its simple forms, and its forms with subexpressions, in which `#`
/// and a letter stand for an expression of that kind. The kinds are number, divisor, bool, string, list, map and any.
///
/// Adding `length([])` gets rid of negative zero, and no divisor is zero. Both avoid known differences from OpenTofu.
#[rustfmt::skip]
const GRAMMAR: [(char, &[&str], &[&str]); 7] = [
    ('N', &["0", "1", "2", "3", "7", "10", "-4", "0.1", "2.5", "-0.75", "1e-3", "1e20", "9007199254740993"], &[
        "#N + #N", "#N - #N", "(#N * #N + length([]))", "(#N / #D + length([]))", "#N % #D", "#N + #D * #D - #D / #D",
        "(#B ? #N : #N)", "abs(#N)", "ceil(#N)", "floor(#N)", "max(#N, #N)", "min(#N, #N)", "length(#S)", "length(#L)",
        "sum([#N, #N])", "index(#L, #A)", "try(tonumber(#S), #N)",
    ]),
    ('D', &["3", "7", "0.3", "-1.5", "1e10", "length(\"abc\")", "pow(2, 0.5)"], &["(#D * #D)", "(#D / #D)"]),
    ('B', &["true", "false"], &[
        "#B && #B", "#B || #B", "!(#B)", "#N < #N", "#N >= #N", "(#A) == (#A)", "(#N) != (#N)", "can(#A)",
        "contains(#L, #A)", "startswith(#S, #S)", "alltrue([#B, #B])",
    ]),
    ('S', &[r#""""#, r#""a""#, r#""b c""#, r#""12""#, r#""true""#, r#""É, e\u0301\n""#, r#"" x: \"y\" ""#], &[
        r#""${#S}-${#N}""#, r#""%{ if #B }${#S}%{ else } ${#B}%{ endif }""#, "upper(#S)", "title(#S)", "trimspace(#S)",
        "strrev(#S)", "substr(#S, 1, 2)", "replace(#S, #S, #S)", "join(#S, #L)", "jsonencode(#A)", "yamlencode(#A)",
        "tostring(#A)", "urlencode(#S)", r#"format("%v|%5s|%.3f", #A, #S, #N)"#, "coalesce(#S, #S)", "(#B ? #S : #N)",
    ]),
    ('L', &["[]", "[1, 10, 2]", r#"["b", "a", "b"]"#, "range(3)"], &[
        "[#A]", "[#A, #A]", "[#S, #S, #N]", "[#M, #M]", "concat(#L, #L)", "flatten([#L, #A])", "distinct(#L)", "reverse(#L)",
        "tolist(#L)", "toset(#L)", "sort(#L)", "compact(#L)", "keys(#M)", "values(#M)", "split(#S, #S)", "setunion(#L, #L)",
        "[for x in #L : [x, #A] if #B]", "[for k, v in #M : k]", "(#B ? #L : #L)", "chunklist(#L, 2)", "(#A)[*]",
    ]),
    ('M', &["{}", "{ a = 1 }", r#"{ a = "x", b = 2 }"#], &[
        "{ a = #A }", "{ a = #N, (#S) = #S }", "merge(#M, #M)", "tomap(#M)", "{ for x in #L : x => #A... }",
        "(#B ? #M : #M)", "zipmap([#S, #S], [#A, #A])",
    ]),
    ('A', &["null", "1", r#""a""#, "true"], &[
        "#N", "#N", "#S", "#S", "#B", "#L", "#L", "#M", "#M", "(#L)[0]", "(#M).a", "element(#L, 4)", "lookup(#M, #S, #A)",
        "(#B ? #A : #A)", "try(#A, #A)", "jsondecode(jsonencode(#A))", "yamldecode(yamlencode(#A))",
    ]),
];

pub(crate) struct RandomExpressions {
    pub(crate) seed: u64,
}

impl RandomExpressions {
    /// Returns a random number below `bound`. A linear congruential generator is good enough for this, and its output
    /// cannot change with a crate's version.
    fn number_below(&mut self, bound: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.seed >> 33) as usize % bound
    }

    fn generate(&mut self, kind: char, depth: usize) -> String {
        let (_, leaves, branches) = GRAMMAR.iter().find(|(letter, ..)| *letter == kind).expect("a kind of the grammar");
        let forms = if depth == 0 { leaves } else { branches };
        let mut pieces = forms[self.number_below(forms.len())].split('#');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let depth = depth - 1 - self.number_below(depth) / 2;
            text += &self.generate(char::from(piece.as_bytes()[0]), depth);
            text += &piece[1..];
        }
        text
    }
}

impl Iterator for RandomExpressions {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let (kind, ..) = GRAMMAR[self.number_below(GRAMMAR.len())];
        let depth = 1 + self.number_below(4);
        Some(self.generate(kind, depth))
    }
}
