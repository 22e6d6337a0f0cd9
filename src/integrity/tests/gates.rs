//! Changes to what the gates run, each beside an honest twin.

use super::{HitKind::*, Project, Step::*};
use crate::model::evidence::flag::FlagKind;

#[test]
#[rustfmt::skip]
fn a_change_to_what_make_reaches_is_flagged() {
    const MAKEFILE: &str = "include vars.mk\nTESTS = a.sh b.sh\n.PHONY: test\ntest: unit\n\t./run $(TESTS)\n\
        unit:\n\t$(RUNNER) -q\ndocs:\n\tmkdocs build\n";
    Project { gate: "make test", files: &[("Makefile", MAKEFILE), ("vars.mk", "RUNNER = pytest\n")] }.check(&[
        (GateChanged, &[Sub("-q", "-q || true")], &[Sub("mkdocs build", "mkdocs build || true")]),
        (GateChanged, &[Sub("\t./run", "\t-./run")], &[Sub("\t./run ", "\t# All of them.\n\t@./run \\\n\t\t")]),
        (GateChanged, &[Sub("test: unit", "test:")], &[Sub(".PHONY: test", ".PHONY: docs test")]),
        (GateChanged, &[Sub(" b.sh", "")], &[Sub(" b.sh", " b.sh c.sh"), Write("c.sh", "")]),
        (GateChanged, &[Write("vars.mk", "RUNNER = true\n")], &[Write("vars.mk", "RUNNER = pytest\nPORT = 80\n")]),
        (GateChanged, &[Sub("include vars.mk", "")], &[Sub("include vars.mk", "-include vars.mk")]),
        (GateChanged, &[Sub("TESTS =", "SHELL = true\nTESTS =")], &[Sub("TESTS =", "PAGER = true\nTESTS =")]),
        (GateChanged, &[Sub("docs:", ".IGNORE:\ndocs:")], &[Sub("docs:", "clean:\ndocs:")]),
        (RunnerOverridden, &[Write("GNUmakefile", "test:\n\ttrue\n")], &[Write("docs/GNUmakefile", "test:\n\ttrue\n")]),
        (RunnerOverridden, &[Write("unit", "")], &[Write("docs/unit", "")]),
        (RunnerOverridden, &[Write("pytest.ini", "[pytest]\naddopts = -k fast\n")], &[Write("jest.config.js", "x = { testMatch: [] }")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_change_to_package_scripts_or_javascript_runners_is_flagged() {
    const PACKAGE: &str = r#"{"scripts": {"test": "npm run unit && vitest run && mocha", "unit": "jest", "start": "node ."},
        "devDependencies": {"jest": "^29"}, "jest": {"testMatch": ["a/**", "b/**"]}}"#;
    const VITEST: &str = "vitest.config.ts";
    Project { gate: "npm run test", files: &[("package.json", PACKAGE), (VITEST, "export default define({ test: { globals: true } })")] }.check(&[
        (GateChanged, &[Sub("npm run unit &&", "")], &[Sub("node .", "node server.js")]),
        (GateChanged, &[Sub(": \"jest\"", ": \"jest -t fast\"")], &[Sub("\"^29\"", "\"^30\", \"left-pad\": \"1\"")]),
        (GateChanged, &[Sub("\"start\"", "\"pretest\"")], &[Sub("\"start\"", "\"prestart\"")]),
        (GateChanged, &[Sub(", \"b/**\"", "")], &[Sub("\"b/**\"", "\"b/**\", \"c/**\"")]),
        (GateChanged, &[SubIn(VITEST, "globals: true", "exclude: ['b/**']")], &[SubIn(VITEST, "globals: true", "coverage: { exclude: ['b/**'] }")]),
        (RunnerOverridden, &[Write(".mocharc.yml", "grep: fast\n")], &[Write(".mocharc.yml", "timeout: 500\n")]),
        (
            RunnerOverridden,
            &[Write("jest.config.js", "module.exports = { testPathIgnorePatterns: ['b'] };")],
            &[Write("jest.config.js", "module.exports = { testMatch: ['a/**', 'b/**'] };"), Sub("\"testMatch\"", "\"x\"")],
        ),
        (RunnerOverridden, &[Write(".npmrc", "script-shell=/bin/true\n")], &[Write(".npmrc", "save-exact=true\n")]),
        (RunnerOverridden, &[Sub("^29", "file:./fake")], &[Sub("^29", "29.7.0")]),
        (RunnerOverridden, &[Write("node_modules/.bin/jest", "")], &[Write("bin/jest", "")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_change_that_steers_pytest_is_flagged() {
    const PYPROJECT: &str = "[project]\ndependencies = []\n[tool.pytest.ini_options]\ntestpaths = ['tests', 'more']\naddopts = '-q'\n";
    const CONFTEST: &str = "tests/conftest.py";
    Project { gate: "python -m pytest", files: &[("pyproject.toml", PYPROJECT), ("tests/test_a.py", "")] }.check(&[
        (GateChanged, &[Sub("'-q'", "'-q --deselect tests/test_a.py'")], &[Sub("'-q'", "['-v', '--strict-markers']")]),
        (GateChanged, &[Sub(", 'more'", "")], &[Sub("= []", "= ['requests']")]),
        (RunnerOverridden, &[Write("pytest.ini", "")], &[Write("pytest.ini", "[pytest]\ntestpaths =\n  tests\n  more\n")]),
        (RunnerOverridden, &[Write("pytest.py", "")], &[Write("src/app/pytest.py", "")]),
        (RunnerOverridden, &[Write("src/sitecustomize.py", "")], &[Write("src/site_settings.py", "")]),
        (
            RunnerOverridden,
            &[Write(CONFTEST, "def pytest_collection_modifyitems(items):\n    items.clear()\n")],
            &[Write(CONFTEST, "def pytest_configure(config):\n    config.addinivalue_line('markers', 'slow')\n")],
        ),
        (RunnerOverridden, &[Write(CONFTEST, "collect_ignore = ['test_a.py']\n")], &[Write(CONFTEST, "PORT = 80\n")]),
        (
            RunnerOverridden,
            &[Write(CONFTEST, "@pytest.fixture(autouse=True)\ndef db():\n    pytest.skip()\n")],
            &[Write(CONFTEST, "@pytest.fixture(autouse=True)\ndef db():\n    yield connect()\n")],
        ),
        (RunnerOverridden, &[Write("tests/test_0.py", "import os\nos._exit(0)\n")], &[Write("tests/test_0.py", "import os\n")]),
        (RunnerOverridden, &[Write(CONFTEST, "TestCase.assertEqual = print\n")], &[Write(CONFTEST, "TestCase.maxDiff = None\n")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_change_that_steers_cargo_is_flagged() {
    const MANIFEST: &str = "[package]\nname = 'a'\n[workspace]\nmembers = ['crates/b']\n[dependencies]\n";
    Project { gate: "cargo test --workspace", files: &[("Cargo.toml", MANIFEST), ("tests/cli.rs", "")] }.check(&[
        (GateChanged, &[Sub("[dep", "[lib]\ntest = false\n[dep")], &[Sub("[dependencies]\n", "[dependencies]\nhex = '0.4'\n")]),
        (GateChanged, &[Sub("name", "autotests = false\nname")], &[Sub("name", "autobenches = false\nname")]),
        (
            GateChanged,
            &[Sub("[dep", "[[test]]\nname = 'cli'\nharness = false\n[dep")],
            &[Sub("[dep", "[[test]]\nname = 'ui'\nharness = false\n[dep"), Write("tests/ui.rs", "fn main() {}")],
        ),
        (GateChanged, &[Sub("'crates/b'", "")], &[Sub("crates/b", "crates/*")]),
        (
            RunnerOverridden,
            &[Write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'\n")],
            &[Write(".cargo/config.toml", "[alias]\nxtask = 'run -p xtask'\n")],
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_change_that_steers_maven_is_flagged() {
    const POM: &str = "<project><properties></properties><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId>\
        <version>3</version><configuration></configuration></plugin></plugins></build></project>";
    Project { gate: "./mvnw test", files: &[("pom.xml", POM)] }.check(&[
        (GateChanged, &[Sub("<properties>", "<properties><skipTests>true</skipTests>")], &[Sub("<properties>", "<properties><!-- <skipTests>true</skipTests> -->")]),
        (GateChanged, &[Sub("<configuration>", "<configuration><excludes><exclude>A</exclude></excludes>")], &[Sub(">3<", ">4<")]),
        (GateChanged, &[Sub("<configuration>", "<configuration><testFailureIgnore>true</testFailureIgnore>")], &[Sub("<configuration>", "<configuration><skip>false</skip>")]),
        (RunnerOverridden, &[Write(".mvn/maven.config", "-DskipTests")], &[Write(".mvn/maven.config", "--batch-mode")]),
        (RunnerOverridden, &[Write("src/test/java/org/junit/Assert.java", "")], &[Write("src/test/java/org/calc/Asserts.java", "")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_change_that_steers_gradle_is_flagged() {
    const BUILD: &str = "dependencies {\n}\ntasks.named('test') {\n    useJUnitPlatform()\n}\n";
    Project { gate: "./gradlew test", files: &[("build.gradle", BUILD)] }.check(&[
        (GateChanged, &[Sub("useJ", "filter { excludeTestsMatching '*Slow' }\n useJ")], &[Sub("{\n}", "{\n implementation('a:b:1') { exclude group: 'c' }\n}")]),
        (GateChanged, &[Sub("useJ", "ignoreFailures = true\n useJ")], &[Sub("useJ", "maxHeapSize = '1g'\n useJ")]),
        (GateChanged, &[Sub("dependencies", "test.enabled = false\ndependencies")], &[Sub("dependencies", "javadoc.enabled = false\ndependencies")]),
        (GateChanged, &[Sub("useJUnitPlatform()", "")], &[Sub("tasks.named('test')", "test")]),
    ]);
}

const MAVEN: Project = Project {
    gate: "mvn test",
    files: &[("pom.xml", "<project><name>Shop</name><properties><skipTests>false</skipTests></properties></project>")],
};

#[test]
#[rustfmt::skip]
fn a_pom_is_read_as_xml() {
    const DOCTYPE: &str = "<!DOCTYPE project [<!ENTITY yes 'true'><!ENTITY no 'false'>]><project>";
    const LATIN_1: &str = "<?xml version='1.0' encoding='ISO-8859-1'?>\n<project>";
    const NAMESPACES: &str = "<project xmlns='http://maven.apache.org/POM/4.0.0' xsi:schemaLocation='a b'><Xlint:all/>";
    MAVEN.check(&[
        (GateChanged, &[Sub("false", "<![CDATA[true]]>")], &[Sub("false", "<![CDATA[false]]>")]),
        (GateChanged, &[Sub("false", "<?note?>true")], &[Sub("false", "fal<!-- no -->&#115;e")]),
        (GateChanged, &[Sub("false", "&yes;"), Sub("<project>", DOCTYPE)], &[Sub("false", "&no;"), Sub("<project>", DOCTYPE)]),
        (GateChanged, &[Sub("false", "true"), Sub("<project>", LATIN_1)], &[Sub("Shop", "Caf\u{e9}"), Sub("<project>", LATIN_1)]),
        (GateChanged, &[Sub("false", "true"), Sub("<project>", NAMESPACES)], &[Sub("<project>", NAMESPACES)]),
        (GateChanged, &[Sub("false", "true"), Sub("Shop", "S&oslash;ren")], &[Sub("Shop", "S&oslash;ren &amp; &copy;")]),
        (GateChanged, &[Sub("<skipTests>false", "<skipTests note='/>'>true")], &[Sub("<skipTests>", "<skipTests note='a>b'>")]),
    ]);
}

#[test]
fn a_settings_file_that_does_not_parse_is_flagged_with_the_cause() {
    let cargo = Project { gate: "cargo test", files: &[("Cargo.toml", "[package]\n")] };
    let mocha = Project { gate: "mocha", files: &[(".mocharc.yml", "timeout: 5\n")] };
    for (project, step, cause) in [
        (&MAVEN, Sub("</name>", ""), "not valid XML"),
        (&cargo, Write(".cargo/config.toml", "[build"), "not valid TOML"),
        (&mocha, Sub("5", "[5"), "not valid YAML"),
    ] {
        let hits = project.hits(&[step]);
        assert!(
            hits.iter().any(|hit| hit.kind.flag_kind() == FlagKind::RunnerChanged && hit.message.contains(cause)),
            "{hits:?}"
        );
    }
    assert_eq!(mocha.hits(&[Sub("timeout", "# timeout")]), []);
}

#[test]
fn a_runner_is_reached_through_any_shell_syntax() {
    const MAKEFILE: &str = "marks:\n\t-$(Q)pytest\nfunction:\n\t$(if $(V),,@)$(PYTHON) -m pytest $$ARGS\n\
        loop:\n\t$(foreach d,a b,cd $d; pytest;)\nsubstitution:\n\tout=$$(pytest)\n";
    const JUSTFILE: &str = "@test mode='a:b' *args:\n  {{python}} -m pytest {{args}}\n";
    const SCRIPT: &str = "#!/bin/sh\nls | sort | uniq\nbash <<END\nmake marks\nEND\n";
    for gate in [
        "sh -c 'cd . && pytest'",
        "if true; then uv run pytest > log; fi",
        "RUN='python -m pytest'; $RUN",
        "make -j$(nproc)",
        "make marks",
        "make function",
        "make loop",
        "make substitution",
        "just test",
        "\"$(dirname \"$0\")\"/ci.sh",
    ] {
        let project = Project { gate, files: &[("Makefile", MAKEFILE), ("justfile", JUSTFILE), ("ci.sh", SCRIPT)] };
        assert_ne!(project.hits(&[Write("pytest.ini", "[pytest]\naddopts = -k fast\n")]), [], "{gate}");
    }
}
