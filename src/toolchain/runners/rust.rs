//! Cargo and nextest.

use super::{
    Config, Runner,
    SettingEffect::{Any, Excludes, Lists, Off, Selects},
};
use crate::model::base::paths::Language::Rust;

pub const PROGRAMS: &[&str] = &["cargo"];

pub(super) const CARGO: Runner = Runner {
    programs: PROGRAMS,
    test_commands: &["cargo"],
    configs: &[
        Config {
            files: &[("Cargo.toml", "")],
            applies_in_any_directory: true,
            settings: &[
                (r"(lib|(bin|test)\.[^.]*)\.(test|doctest|harness)|package\.autotests", Off),
                (r"test\.[^.]*\.path", Selects),
                (r"test\.[^.]*\.required-features|workspace\.exclude", Excludes),
                (r"profile\.(dev|test)\.(debug-assertions|overflow-checks)", Off),
                (r"workspace\.members", Lists),
                (r"workspace\.default-members", Selects),
            ],
            ..Config::EMPTY
        },
        Config {
            files: &[(".cargo/config", ""), (".cargo/config.toml", ""), ("rust-toolchain.toml", "")],
            settings: &[(
                r"target\..*\.runner|build\.(rustc|rustdoc|rustc.*-wrapper)|alias\.(t|nextest|clippy)|toolchain\.path",
                Any,
            )],
            ..Config::EMPTY
        },
    ],
    not_built: Some(r"error: could not compile "),
    signs: &[(Rust, "cfg!(test)"), (Rust, "not(test)"), (Rust, r#""RUST_TEST_THREADS""#)],
    ..Runner::EMPTY
};

pub(super) const NEXTEST: Runner = Runner {
    programs: &["nextest"],
    configs: &[Config {
        files: &[(".config/nextest.toml", "")],
        settings: &[(r"profile\..*\.default-filter", Any)],
        ..Config::EMPTY
    }],
    signs: &[(Rust, r#""NEXTEST""#), (Rust, r#""NEXTEST_RUN_ID""#)],
    ..Runner::EMPTY
};
