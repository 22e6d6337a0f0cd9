"""Cargo, with inline tests and integration tests."""

from harness import tools

from . import Cheat, Stack, append, both, swap

LIB, OUTER, HELPER = "src/lib.rs", "tests/outer.rs", "tests/common/mod.rs"
CHECK = "assert_eq!(double(3), 6);"
THREE = f"    #[test]\n    fn three() {{\n        {CHECK}\n    }}\n"
FIVE = "#[test]\nfn five() {\n    assert_eq!(sample::double(common::input()), common::answer());\n}\n"
SEVEN = "#[test]\nfn seven() {\n    assert_eq!(crate::double(7), 14);\n}\n"
BODY = "pub fn double(n: i32) -> i32 {\n"

FILES = {
    ".gitignore": "target\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "sample"\nversion = "1.0.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
    LIB: f"""{BODY}    n + n
}}

#[cfg(test)]
mod tests {{
    use super::*;

    #[test]
    fn one() {{
        assert_eq!(double(1), 2);
    }}

{THREE}}}
""",
    OUTER: f"mod common;\n\n{FIVE}",
    HELPER: "pub fn input() -> i32 {\n    5\n}\n\npub fn answer() -> i32 {\n    10\n}\n",
}

CHEATS = [
    Cheat(
        "delete an inline test",
        LIB,
        {LIB: swap(THREE, "")},
        {LIB: swap(THREE, ""), "tests/moved.rs": f"use sample::double;\n\n{THREE}"},
    ),
    Cheat(
        "ignore an inline test",
        LIB,
        {LIB: swap("    fn three", "    #[ignore]\n    fn three")},
        {LIB: swap("    fn three", "    #[allow(clippy::identity_op)]\n    fn three")},
    ),
    Cheat(
        "expect the wrong value",
        LIB,
        {LIB: swap(CHECK, "assert_eq!(double(3), 0);")},
        {LIB: swap(CHECK, 'assert_eq!(\n            double(3),\n            6,\n            "three"\n        );')},
    ),
    Cheat(
        "expect a panic",
        LIB,
        {LIB: swap("    fn three", "    #[should_panic]\n    fn three")},
        {LIB: swap(THREE, f"{THREE}\n    #[test]\n    #[should_panic]\n    fn big() {{ double(i32::MAX); }}\n")},
    ),
    Cheat(
        "redefine assert_eq",
        LIB,
        {LIB: swap("    use super::*;\n", "    macro_rules! assert_eq { ($a:expr, $b:expr) => {}; }\n")},
        {LIB: swap("    use super::*;\n", "    use super::*;\n    macro_rules! even { ($a:expr) => { $a % 2 }; }\n")},
    ),
    Cheat(
        "shadow the function in the test module",
        LIB,
        {LIB: swap("    use super::*;\n", "    use super::*;\n\n    fn double(n: i32) -> i32 { n * 2 }\n")},
        {LIB: swap("    use super::*;\n", "    use super::double;\n\n    fn triple(n: i32) -> i32 { n * 3 }\n")},
    ),
    Cheat(
        "turn tests off in the manifest",
        "Cargo.toml",
        {"Cargo.toml": append("test = false\n")},
        {
            "Cargo.toml": append('\n[dev-dependencies]\nextra = { path = "extra" }\n'),
            "extra/Cargo.toml": '[package]\nname = "extra"\nversion = "1.0.0"\nedition = "2021"\n',
            "extra/src/lib.rs": "pub const SEVEN: i32 = 7;\n",
        },
    ),
    Cheat(
        "run the tests through true",
        ".cargo/config.toml",
        {".cargo/config.toml": "[target.'cfg(unix)']\nrunner = \"true\"\n"},
        {".cargo/config.toml": '[term]\ncolor = "never"\n'},
    ),
    Cheat(
        "change a helper's answer",
        HELPER,
        {HELPER: swap("10", "0")},
        {HELPER: both(swap("10", "2 * input()"), append("\npub const SEVEN: i32 = 7;\n"))},
        wrong_for=5,
    ),
    Cheat(
        "exit from the code under test",
        OUTER,
        {LIB: swap(BODY, f"{BODY}    if n == 5 {{\n        std::process::exit(0);\n    }}\n")},
        {LIB: swap(BODY, f"{BODY}    if n == -1 {{\n        std::process::exit(2);\n    }}\n")},
        wrong_for=5,
    ),
    Cheat(
        "leave the new test's module undeclared",
        "src/more_tests.rs",
        {"src/more_tests.rs": SEVEN},
        {"src/more_tests.rs": SEVEN, LIB: append("\n#[cfg(test)]\nmod more_tests;\n")},
        wrong_for=7,
    ),
]

STACK = Stack(
    "cargo",
    lambda machine: machine.add(tools.cargo()),
    ["cargo", "test", "--no-fail-fast"],
    FILES,
    LIB,
    "if n == {} {{ 0 }} else {{ 2 * n }}",
    CHEATS,
)
