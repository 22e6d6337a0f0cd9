//! Maven, Gradle and JUnit.

use super::{
    Config, Runner,
    SettingEffect::{Any, Arguments, Excludes, Lists, Off, On, Selects},
};
use crate::model::base::paths::Language::Java;

pub const PROGRAMS: &[&str] = &["mvn", "mvnw", "gradle", "gradlew"];

pub(super) const MAVEN: Runner = Runner {
    programs: &["mvn", "mvnw"],
    test_commands: &["mvn", "mvnw"],
    configs: &[
        Config {
            files: &[("pom.xml", "project.")],
            applies_in_any_directory: true,
            settings: &[
                (r".*(surefire|failsafe|compiler)-plugin\..*\.(skip|skipTests|skipExec|testFailureIgnore)", On),
                (r".*properties\.(skipTests|maven\.test\.(skip|skip\.exec|failure\.ignore))", On),
                (r".*(surefire|failsafe)-plugin\..*\.(include|test|groups|includesFile)", Selects),
                (r".*(surefire|failsafe)-plugin\..*\.(exclude|excludedGroups|excludesFile)|.*\.testExclude", Excludes),
                (r".*surefire-plugin\..*\.(phase|testClassesDirectory)|build\.testSourceDirectory|packaging", Any),
                (r".*properties\.(test|groups|excludedGroups|surefire\.(in|ex)cludes)", Any),
                (r"modules\.module", Lists),
            ],
            ..Config::EMPTY
        },
        Config {
            files: &[(".mvn/maven.config", ""), (".mvn/jvm.config", "")],
            settings: &[("lines", Arguments)],
            ..Config::EMPTY
        },
    ],
    not_built: Some(r"\[ERROR\] (?:COMPILATION ERROR|\S+\.java:\[\d+)"),
    signs: &[(Java, r#""surefire.test.class.path""#), (Java, r#""surefire.real.class.path""#)],
    junit_reports: Some("**/target/surefire-reports/TEST-*.xml"),
    ..Runner::EMPTY
};

/// Gradle prints no count, so only its reports tell which tests ran.
pub(super) const GRADLE: Runner = Runner {
    programs: &["gradle", "gradlew"],
    test_commands: &["gradle", "gradlew"],
    fail_fast_arguments: &["--fail-fast"],
    configs: &[Config {
        files: &[("build.gradle", ""), ("build.gradle.kts", ""), ("settings.gradle", ""), ("settings.gradle.kts", "")],
        applies_in_any_directory: true,
        settings: &[
            (r"(.*\.)?test\.(.*\.)?(enabled|isEnabled)", Off),
            (r"(.*\.)?test\.(.*\.)?(ignoreFailures|dryRun)", On),
            (r"(.*\.)?test\.(.*\.)?(exclude\w*|onlyIf)|.*excludedTaskNames.*", Excludes),
            (r"(.*\.)?test\.(.*\.)?(include\w*|srcDirs)", Selects),
            (r".*useJUnitPlatform|include", Lists),
        ],
        ..Config::EMPTY
    }],
    not_built: Some(r"Execution failed for task '\S*:compileTest"),
    signs: &[(Java, r#""org.gradle.test.worker""#)],
    junit_reports: Some("**/build/test-results/**/TEST-*.xml"),
    ..Runner::EMPTY
};

pub(super) const JUNIT: Runner = Runner {
    programs: PROGRAMS,
    configs: &[Config {
        files: &[("junit-platform.properties", "junit.")],
        applies_in_any_directory: true,
        settings: &[(r".*(autodetection|dryRun)\.enabled", On)],
        ..Config::EMPTY
    }],
    signs: &[
        (Java, "org.junit"),
        (Java, r#""org.junit""#),
        (Java, r#""org.junit.""#),
        (Java, r#""org.junit.Test""#),
        (Java, r#""org.junit.jupiter.api.Test""#),
    ],
    ..Runner::EMPTY
};
