//! The constant operators that tlapm knows by itself, and whose meaning is left to its provers.

#[derive(Debug, PartialEq, Eq)]
pub struct Builtin {
    /// An identifier, or `$` and the grammar's name for a symbol.
    pub name: &'static str,
    pub spelling: &'static str,
    /// For each parameter, how many arguments it takes itself.
    pub shape: &'static [usize],
    /// Empty for a part of the language itself.
    module: &'static str,
}

const fn named(module: &'static str, name: &'static str, shape: &'static [usize]) -> Builtin {
    Builtin { name, spelling: name, shape, module }
}

const fn prefix(module: &'static str, name: &'static str, spelling: &'static str) -> Builtin {
    Builtin { name, spelling, shape: &[0], module }
}

const fn infix(module: &'static str, name: &'static str, spelling: &'static str) -> Builtin {
    Builtin { name, spelling, shape: &[0, 0], module }
}

static ALL: [Builtin; 49] = [
    named("", "BOOLEAN", &[]),
    named("", "STRING", &[]),
    prefix("", "$powerset", "SUBSET"),
    prefix("", "$union", "UNION"),
    prefix("", "$domain", "DOMAIN"),
    infix("", "$neq", "#"),
    infix("", "$notin", "\\notin"),
    infix("", "$subseteq", "\\subseteq"),
    infix("", "$setminus", "\\"),
    infix("", "$cap", "\\cap"),
    infix("", "$cup", "\\cup"),
    named("Naturals", "Nat", &[]),
    infix("Naturals", "$plus", "+"),
    infix("Naturals", "$minus", "-"),
    infix("Naturals", "$mul", "*"),
    infix("Naturals", "$pow", "^"),
    infix("Naturals", "$lt", "<"),
    infix("Naturals", "$gt", ">"),
    infix("Naturals", "$leq", "=<"),
    infix("Naturals", "$geq", ">="),
    infix("Naturals", "$mod", "%"),
    infix("Naturals", "$div", "\\div"),
    infix("Naturals", "$dots_2", ".."),
    named("Integers", "Int", &[]),
    prefix("Integers", "$negative", "-"),
    named("Reals", "Real", &[]),
    named("Reals", "Infinity", &[]),
    infix("Reals", "$slash", "/"),
    named("Sequences", "Seq", &[0]),
    named("Sequences", "Len", &[0]),
    infix("Sequences", "$circ", "\\o"),
    named("Sequences", "Append", &[0, 0]),
    named("Sequences", "Head", &[0]),
    named("Sequences", "Tail", &[0]),
    named("Sequences", "SubSeq", &[0, 0, 0]),
    named("Sequences", "SelectSeq", &[0, 1]),
    named("TLC", "Print", &[0, 0]),
    named("TLC", "PrintT", &[0]),
    named("TLC", "Assert", &[0, 0]),
    named("TLC", "JavaTime", &[]),
    named("TLC", "TLCGet", &[0]),
    named("TLC", "TLCSet", &[0, 0]),
    infix("TLC", "$map_to", ":>"),
    infix("TLC", "$compose", "@@"),
    named("TLC", "Permutations", &[0]),
    named("TLC", "SortSeq", &[0, 2]),
    named("TLC", "RandomElement", &[0]),
    named("TLC", "Any", &[]),
    named("TLC", "ToString", &[0]),
];

impl Builtin {
    /// The one that `module` exports as `name`.
    pub fn of(module: &str, name: &str) -> Option<&'static Self> {
        let is_exported = |home: &str| {
            home == module || matches!((module, home), ("Integers" | "Reals", "Naturals") | ("Reals", "Integers"))
        };
        ALL.iter().find(|builtin| builtin.name == name && is_exported(builtin.module))
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        ALL.iter().map(|builtin| builtin.name)
    }

    pub fn is_symbol(&self) -> bool {
        self.name.starts_with('$')
    }
}
