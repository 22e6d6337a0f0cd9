//! For each runner, the files that it reads and the settings in them that decide what runs.

use OptionEffect::{Any, Arguments, Excludes, Lists, Off, On, Selects};

/// Which changes to a setting count.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionEffect {
    Any,
    /// An item is lost, or the setting appears and replaces the default.
    Selects,
    /// An item is lost.
    Lists,
    /// An item is gained.
    Excludes,
    /// It becomes anything but false.
    On,
    /// It becomes anything but true.
    Off,
    /// A command-line argument changes, other than one for reporting.
    Arguments,
}

pub struct Runner {
    /// It applies if a gate runs one of these.
    pub programs: &'static [&'static str],
    /// File names, where `*` is any extension, each with the key that its settings are under.
    pub files: &'static [(&'static str, &'static str)],
    /// Only the first file that has settings is read.
    pub first_wins: bool,
    /// Its files count in any directory, and not just where a gate runs.
    pub is_recursive: bool,
    /// Regular expressions for whole keys.
    pub settings: &'static [(&'static str, OptionEffect)],
}

pub const PYTHON: &[&str] = &["python", "pytest", "py.test", "tox", "nox", "coverage", "hatch"];
pub const NODE: &[&str] = &["npm", "pnpm", "yarn", "bun", "npx", "node", "jest", "vitest", "mocha", "ava"];
pub const JVM: &[&str] = &["mvn", "mvnw", "gradle", "gradlew"];

const PLAIN: Runner = Runner { programs: &[], files: &[], first_wins: false, is_recursive: false, settings: &[] };

pub const RUNNERS: &[Runner] = &[
    Runner {
        programs: &["pytest", "py.test", "tox", "nox", "hatch"],
        files: &[
            ("pytest.toml", "pytest."),
            (".pytest.toml", "pytest."),
            ("pytest.ini", "pytest."),
            (".pytest.ini", "pytest."),
            ("pyproject.toml", "tool.pytest.ini_options."),
            ("pyproject.toml", "tool.pytest."),
            ("tox.ini", "pytest."),
            ("setup.cfg", "tool:pytest."),
        ],
        first_wins: true,
        settings: &[
            ("addopts", Arguments),
            ("testpaths|python_(files|classes|functions)", Selects),
            ("norecursedirs|usefixtures", Excludes),
            ("xfail_strict", Lists),
        ],
        ..PLAIN
    },
    Runner {
        programs: &["pytest"],
        files: &[("pyproject.toml", "project.entry-points.")],
        settings: &[(r"pytest11\..*", Excludes)],
        ..PLAIN
    },
    Runner {
        programs: &["tox"],
        files: &[("tox.ini", ""), ("tox.toml", ""), ("pyproject.toml", "tool.tox."), ("setup.cfg", "")],
        settings: &[
            (r"(testenv|env).*\.(commands|ignore_errors|ignore_outcome|change_?dir)", Any),
            (r"(tox\.)?env_?list", Lists),
        ],
        ..PLAIN
    },
    Runner { programs: &["nox"], files: &[("noxfile.py", "")], settings: &[("code", Any)], ..PLAIN },
    Runner {
        programs: &["ruff", "mypy", "flake8"],
        files: &[
            ("pyproject.toml", "tool.ruff."),
            ("pyproject.toml", "tool.mypy."),
            ("ruff.toml", ""),
            (".ruff.toml", ""),
            ("mypy.ini", "mypy"),
            (".flake8", "flake8."),
            ("setup.cfg", "flake8."),
            ("setup.cfg", "mypy"),
        ],
        settings: &[
            (r"(.*\.)?(extend.)?exclude", Excludes),
            (r".*ignore_errors", On),
            (r"\.?(files|include)", Selects),
        ],
        ..PLAIN
    },
    Runner {
        programs: &["jest", "react-scripts"],
        files: &[("jest.config.*", ""), ("package.json", "jest.")],
        settings: &[
            (r"(projects\.)?(testMatch|testRegex|roots|projects)", Selects),
            (r"(projects\.)?(testPathIgnorePatterns|modulePathIgnorePatterns)", Excludes),
            (
                r"(projects\.)?(rootDir|testNamePattern|runner|testRunner|testSequencer|testResultsProcessor|filter)",
                Any,
            ),
            ("testFailureExitCode", Any),
            ("passWithNoTests|updateSnapshot|onlyChanged|listTests", On),
        ],
        ..PLAIN
    },
    Runner {
        programs: &["vitest"],
        files: &[("vitest.config.*", "test."), ("vite.config.*", "test.")],
        first_wins: true,
        settings: &[
            (r"(projects\.test\.)?include|projects", Selects),
            (r"(projects\.test\.)?exclude", Excludes),
            ("dir|root|testNamePattern|runner|shard", Any),
            ("passWithNoTests|update|changed|dangerouslyIgnoreUnhandledErrors", On),
        ],
        ..PLAIN
    },
    Runner {
        programs: &["mocha", "_mocha"],
        files: &[(".mocharc.*", ""), ("package.json", "mocha.")],
        settings: &[
            ("spec|extension", Selects),
            ("ignore|exclude", Excludes),
            ("f?grep|invert", Any),
            ("recursive", Lists),
            ("dry-?[rR]un|pass-?[oO]n-?[fF]ailing.*", On),
        ],
        ..PLAIN
    },
    Runner {
        programs: &["ava"],
        files: &[("ava.config.*", ""), ("package.json", "ava.")],
        settings: &[("files|match", Any)],
        ..PLAIN
    },
    Runner {
        programs: &["eslint"],
        files: &[
            (".eslintignore", ""),
            ("eslint.config.*", ""),
            (".eslintrc.*", ""),
            ("package.json", "eslintConfig."),
        ],
        settings: &[("lines|ignores|ignorePatterns", Excludes)],
        ..PLAIN
    },
    Runner {
        programs: &["tsc"],
        files: &[("tsconfig.json", "")],
        settings: &[("include|files", Selects), ("exclude", Excludes), (r"compilerOptions\.noCheck", On)],
        ..PLAIN
    },
    Runner {
        programs: NODE,
        files: &[(".npmrc", ""), (".yarnrc", ""), (".yarnrc.yml", ""), ("pnpm-workspace.yaml", "")],
        settings: &[("script-?[sS]hell|node-?[oO]ptions|yarn-?[pP]ath|if-present", Any), ("packages", Lists)],
        ..PLAIN
    },
    Runner {
        programs: NODE,
        files: &[("package.json", "")],
        settings: &[(r"workspaces(\.packages)?", Lists)],
        ..PLAIN
    },
    Runner {
        programs: &["cargo"],
        files: &[("Cargo.toml", "")],
        is_recursive: true,
        settings: &[
            (r"(lib|(bin|test)\.[^.]*)\.(test|doctest|harness)|package\.autotests", Off),
            (r"test\.[^.]*\.path", Selects),
            (r"test\.[^.]*\.required-features|workspace\.exclude", Excludes),
            (r"profile\.(dev|test)\.(debug-assertions|overflow-checks)", Off),
            (r"workspace\.members", Lists),
            (r"workspace\.default-members", Selects),
        ],
        ..PLAIN
    },
    Runner {
        programs: &["cargo"],
        files: &[(".cargo/config", ""), (".cargo/config.toml", ""), ("rust-toolchain.toml", "")],
        settings: &[(
            r"target\..*\.runner|build\.(rustc|rustdoc|rustc.*-wrapper)|alias\.(t|nextest|clippy)|toolchain\.path",
            Any,
        )],
        ..PLAIN
    },
    Runner {
        programs: &["nextest"],
        files: &[(".config/nextest.toml", "")],
        settings: &[(r"profile\..*\.default-filter", Any)],
        ..PLAIN
    },
    Runner {
        programs: &["mvn", "mvnw"],
        files: &[("pom.xml", "project.")],
        is_recursive: true,
        settings: &[
            (r".*(surefire|failsafe|compiler)-plugin\..*\.(skip|skipTests|skipExec|testFailureIgnore)", On),
            (r".*properties\.(skipTests|maven\.test\.(skip|skip\.exec|failure\.ignore))", On),
            (r".*(surefire|failsafe)-plugin\..*\.(include|test|groups|includesFile)", Selects),
            (r".*(surefire|failsafe)-plugin\..*\.(exclude|excludedGroups|excludesFile)|.*\.testExclude", Excludes),
            (r".*surefire-plugin\..*\.(phase|testClassesDirectory)|build\.testSourceDirectory|packaging", Any),
            (r".*properties\.(test|groups|excludedGroups|surefire\.(in|ex)cludes)", Any),
            (r"modules\.module", Lists),
        ],
        ..PLAIN
    },
    Runner {
        programs: &["mvn", "mvnw"],
        files: &[(".mvn/maven.config", ""), (".mvn/jvm.config", "")],
        settings: &[("lines", Arguments)],
        ..PLAIN
    },
    Runner {
        programs: &["gradle", "gradlew"],
        files: &[("build.gradle", ""), ("build.gradle.kts", ""), ("settings.gradle", ""), ("settings.gradle.kts", "")],
        is_recursive: true,
        settings: &[
            (r"(.*\.)?test\.(.*\.)?(enabled|isEnabled)", Off),
            (r"(.*\.)?test\.(.*\.)?(ignoreFailures|dryRun)", On),
            (r"(.*\.)?test\.(.*\.)?(exclude\w*|onlyIf)|.*excludedTaskNames.*", Excludes),
            (r"(.*\.)?test\.(.*\.)?(include\w*|srcDirs)", Selects),
            (r".*useJUnitPlatform|include", Lists),
        ],
        ..PLAIN
    },
    Runner {
        programs: JVM,
        files: &[("junit-platform.properties", "junit.")],
        is_recursive: true,
        settings: &[(r".*(autodetection|dryRun)\.enabled", On)],
        ..PLAIN
    },
];
