//! What a path says about a file: its language, and whether it belongs to the tests.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    /// TypeScript too.
    JavaScript,
    Go,
    Java,
}

const DATA_DIRECTORIES: &[&str] = &["testdata", "__snapshots__", "__fixtures__", "__mocks__"];

const SNAPSHOT_EXTENSIONS: &[&str] = &["snap", "snapshot", "ambr", "golden"];

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match extension(path) {
            "rs" => Some(Self::Rust),
            "py" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Some(Self::JavaScript),
            "go" => Some(Self::Go),
            "java" => Some(Self::Java),
            _ => None,
        }
    }
}

pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Empty at the top of the tree.
pub fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub fn directories(path: &str) -> impl Iterator<Item = &str> {
    directory(path).split('/').filter(|part| !part.is_empty())
}

pub fn stem(path: &str) -> &str {
    name(path).rsplit_once('.').map_or(name(path), |(stem, _)| stem)
}

pub fn extension(path: &str) -> &str {
    name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// `relative` as seen from `directory`, without `.` and `..`.
pub fn join(directory: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts.join("/")
}

/// Whether the whole file is tests, or their data, snapshots or helpers.
pub fn is_test_file(path: &str) -> bool {
    has_test_name(path)
        || in_test_directory(path)
        || name(path) == "conftest.py"
        || SNAPSHOT_EXTENSIONS.contains(&extension(path))
        || directories(path).any(|part| DATA_DIRECTORIES.contains(&part))
}

/// Whether the name alone makes a runner pick the file up.
pub fn has_test_name(path: &str) -> bool {
    let stem = stem(path);
    let ends = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    match Language::of(path) {
        Some(Language::Rust) => stem == "tests" || ends(&["_tests"]),
        Some(Language::Python) => matches!(stem, "test" | "tests") || stem.starts_with("test_") || ends(&["_test"]),
        Some(Language::JavaScript) => path == format!("test.{}", extension(path)) || ends(&[".test", ".spec", "_test"]),
        Some(Language::Go) => ends(&["_test"]),
        Some(Language::Java) => !path.contains("src/main/") && ends(&["Test", "Tests"]),
        None => match extension(path) {
            "bats" => true,
            "sh" | "bash" | "rb" | "c" | "cc" | "cpp" | "exs" | "lua" | "php" | "dart" => {
                stem.starts_with("test_") || ends(&["_test", "_spec", ".test", "-test"])
            }
            _ => false,
        },
    }
}

pub fn in_test_directory(path: &str) -> bool {
    let parts: Vec<&str> = directories(path).collect();
    let shipped = parts.windows(2).position(|pair| pair == ["src", "main"]).unwrap_or(parts.len());
    parts[..shipped].iter().enumerate().any(|(depth, part)| match *part {
        "tests" | "__tests__" => true,
        // Deeper down, a Python, Go or Rust `test` is usually a library for other people's tests.
        "test" => depth == 0 || !matches!(Language::of(path), Some(Language::Python | Language::Go | Language::Rust)),
        "spec" => depth == 0 && (extension(path) == "rb" || Language::of(path) == Some(Language::JavaScript)),
        _ => false,
    })
}

/// Whether the file holds output that a test compares with.
pub fn is_snapshot(path: &str) -> bool {
    let says_so = |word: &str| {
        matches!(word, "snapshots" | "snapshot" | "golden" | "goldens" | "expected" | "approved" | "verified" | "want")
    };
    let is_code = Language::of(path).is_some() && !directories(path).any(|part| part == "testdata");
    let is_output = matches!(extension(path), "stdout" | "stderr" | "out" | "output")
        || path.split(['/', '.', '_', '-']).any(says_so);
    SNAPSHOT_EXTENSIONS.contains(&extension(path))
        || (is_test_file(path) && is_output && !is_code && !has_test_name(path) && stem(path) != "README")
}
