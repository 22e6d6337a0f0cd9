"""The third-party programs that tests use, with their pinned versions. Each is installed on first use."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from . import install
from .model import URL


@dataclass(frozen=True)
class Tool:
    """What a sealed environment needs in order to run a program. `{home}` in a variable is its HOME."""

    programs: list[Path] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, str] = field(default_factory=dict)


def host(*names: str) -> Tool:
    """Programs from this machine. Never an agent, which could hold a real login."""
    return Tool([install.host_program(name) for name in names])


def basics() -> Tool:
    return host(
        *(
            "git",
            "sh",
            "bash",
            "env",
            "basename",
            "cat",
            "chmod",
            "cp",
            "cut",
            "dirname",
            "expr",
            "false",
            "find",
            "grep",
        ),
        *("head", "ls", "mkdir", "mv", "readlink", "rm", "sed", "sleep", "touch", "tr", "true", "uname"),
        *("which", "xargs", "bwrap"),
    )


def man() -> Tool:
    return host("man", "nroff", "groff", "troff", "grotty", "tbl", "preconv", "col")


def claude() -> Tool:
    # Its install script puts the native binary in place.
    programs = install.npm("@anthropic-ai/claude-code@2.1.358", scripts=True)
    env = {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "dummy-key", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return Tool([programs / "claude"], env)


CODEX_CONFIG = f"""
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "CODEX_API_KEY"
"""


def codex() -> Tool:
    programs = [install.npm("@openai/codex@0.177.3") / "codex", install.host_program("node")]
    return Tool(programs, {"CODEX_API_KEY": "dummy-key"}, {".codex/config.toml": CODEX_CONFIG})


AGENTS = {"claude": claude, "codex": codex}


def git(version: str) -> Tool:
    return Tool([install.conda(f"git={version}") / "bin/git"])


def gitea() -> Tool:
    return Tool([install.conda("gitea=1.25.5") / "bin/gitea"])


def gh() -> Tool:
    return Tool([install.conda("gh=2.102.0") / "bin/gh"])


def glab() -> Tool:
    return Tool([install.conda("glab=1.91.0") / "bin/glab"])


def actionlint() -> Tool:
    # It checks each `run` script with shellcheck, if it finds that.
    programs = install.conda("actionlint=1.7.12", "shellcheck=0.11.0") / "bin"
    return Tool([programs / "actionlint", programs / "shellcheck"])


def check_jsonschema() -> Tool:
    # It carries a copy of GitLab's schema.
    return Tool([install.pip("check-jsonschema==0.40.0") / "check-jsonschema"])


def husky() -> Tool:
    return Tool([install.npm("husky@9.1.7") / "husky", install.host_program("node")])


def lefthook() -> Tool:
    return Tool([install.conda("lefthook=2.1.4") / "bin/lefthook"])


def pre_commit() -> Tool:
    return Tool([install.pip("pre-commit==4.7.0") / "pre-commit"])


def recent_python() -> Path:
    """From 3.12 on, a new environment comes without setuptools, and is that much quicker to make."""
    return install.conda("python=3.13", "pip") / "bin/python3"


def wheelhouse() -> Path:
    return install.wheels(recent_python(), "pytest==9.2.0", "setuptools==84.2.1", "mypy==2.5.0", "ruff==0.17.8")


def python() -> Tool:
    # Compiling every module of a package takes longer than the few imports that follow.
    return Tool([recent_python()], {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheelhouse()), "PIP_COMPILE": "false"})


def interpreter() -> Tool:
    """Python with nothing to install from. A version manager's shim would not work with another HOME."""
    return Tool([Path(sys.base_prefix) / "bin/python3"])


def pytest() -> Tool:
    packages = next(install.pip("pytest==9.2.0").parent.glob("lib/*/site-packages"))
    return Tool([Path(sys.base_prefix) / "bin/python3"], {"PYTHONPATH": str(packages)})


def uv() -> Tool:
    settings = f'no-index = true\nfind-links = ["{wheelhouse()}"]\n'
    return Tool([install.pip("uv==0.13.15") / "uv"], home_files={".config/uv/uv.toml": settings})


def pipx() -> Tool:
    # With uv on PATH, it does not download a pip of its own.
    return Tool([install.pip("pipx==1.21.8") / "pipx", *uv().programs], home_files=uv().home_files)


def npm() -> Tool:
    return Tool(host("node", "npm").programs, {"npm_config_offline": "true", "npm_config_update_notifier": "false"})


def npm_12() -> Tool:
    return Tool([install.npm("npm@12.2.3") / "npm", install.conda("nodejs=22") / "bin/node"])


def pnpm() -> Tool:
    return Tool([install.npm("pnpm@10.34.10") / "pnpm", install.host_program("node")], npm().env)


def yarn_classic() -> Tool:
    return Tool([install.npm("yarn@1.22.22") / "yarn", install.host_program("node")])


def yarn_modern() -> Tool:
    return Tool([install.npm("@yarnpkg/cli-dist@4.19.0") / "yarn", install.host_program("node")])


def bun() -> Tool:
    return Tool([install.conda("bun=1.3.11") / "bin/bun"])


def deno() -> Tool:
    return Tool([install.conda("deno=2.8.0") / "bin/deno"], {"DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"})


def ruby() -> Tool:
    return host("ruby", "bundle")


def php() -> Tool:
    return Tool(host("php", "composer", "phpunit").programs, {"COMPOSER_ALLOW_SUPERUSER": "1"})


def cmake() -> Tool:
    return Tool([*host("cmake", "ctest", "make").programs, *c_compiler().programs])


def autotools() -> Tool:
    programs = host("autoreconf", "make", "awk", "sort", "tee", "cmp", "diff", "ln", "rmdir", "tail", "wc", "date")
    helpers = host("aclocal", "autoconf", "autoheader", "autom4te", "automake", "m4", "mktemp")
    return Tool([*programs.programs, *helpers.programs, *c_compiler().programs])


def meson() -> Tool:
    return Tool([*host("meson", "ninja", "ar").programs, *c_compiler().programs])


def jest() -> Tool:
    return Tool([install.npm("jest@30.5.2") / "jest", install.host_program("node")])


def vitest() -> Tool:
    return Tool([install.npm("vitest@3.2.4") / "vitest", install.host_program("node")])


def c_compiler() -> Tool:
    return host("cc", "as", "ld")


def cargo() -> Tool:
    # The toolchain itself: rustup's proxies would not work with another HOME.
    programs = Path(install.call("rustc", "--print", "sysroot").strip()) / "bin"
    return Tool([programs / "cargo", programs / "rustc", programs / "rustdoc", *c_compiler().programs])


def go() -> Tool:
    # The cache is kept, since compiling the standard library takes longer than all the tests of Go.
    env = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOCACHE": str(install.cache() / "go-build")}
    return Tool([install.conda("go-nocgo=1.26.2") / "bin/go"], env)


def maven_repository() -> Path:
    """JUnit and Maven's own plugins, so that Java builds need no network."""
    plugins = [f"libmaven-{name}-plugin-java" for name in ("clean", "compiler", "resources")]
    return install.debian("junit4", "libsurefire-java", *plugins) / "usr/share/maven-repo"


def jvm(program: str) -> Tool:
    prefix = install.conda("openjdk=17", "maven=3.9.9", "gradle=9.2.1")
    options = [
        # Java takes the home directory from the password database, and not from HOME.
        "-Duser.home={home}",
        "-XX:TieredStopAtLevel=1",
        # Java would lock a file in /tmp that is named for its process id. Machines share /tmp and have ids of their
        # own, so two can clash, and the second then prints a warning on its standard output.
        "-XX:-UsePerfData",
    ]
    env = {"JAVA_HOME": str(prefix / "lib/jvm"), "JAVA_TOOL_OPTIONS": " ".join(options)}
    return Tool([prefix / "bin" / program, prefix / "bin/java"], env)


def maven() -> Tool:
    mirror = f"<id>local</id><mirrorOf>*</mirrorOf><url>{maven_repository().as_uri()}</url>"
    settings = f"<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>"
    tool = jvm("mvn")
    return Tool(tool.programs, tool.env, {".m2/settings.xml": settings})


def pom() -> str:
    """A project with JUnit that names the versions in `maven_repository`."""
    plugins = ""
    for name in ("maven-clean-plugin", "maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"):
        version = max((maven_repository() / "org/apache/maven/plugins" / name).glob("[0-9]*[0-9]")).name
        plugins += f"<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>"
    return f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>sample</artifactId><version>1.0</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
    <!-- This Surefire waits ten seconds for a forked JVM. -->
    <forkCount>0</forkCount>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
  <build><plugins>{plugins}</plugins></build>
</project>
"""


def gradle() -> Tool:
    return jvm("gradle")


GEMINI_SETTINGS = """{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "maxAttempts": 1},
  "model": {"name": "gemini-2.5-pro"}
}"""


def gemini() -> Tool:
    programs = [install.npm("@google/gemini-cli@0.72.0") / "gemini", install.host_program("node")]
    env = {"GEMINI_API_KEY": "dummy-key", "GOOGLE_GEMINI_BASE_URL": URL}
    return Tool(programs, env, {".gemini/settings.json": GEMINI_SETTINGS})


def opencode() -> Tool:
    env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1", "npm_config_offline": "true"}
    return Tool([install.npm("opencode-ai@1.19.5", scripts=True) / "opencode"], env)


def aider() -> Tool:
    env = {"OPENAI_API_BASE": f"{URL}/v1", "OPENAI_API_KEY": "dummy-key", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return Tool([install.pip("aider-chat==0.86.2") / "aider"], env)


def kimi() -> Tool:
    programs = [install.npm("@moonshot-ai/kimi-code@2.1.0") / "kimi", install.conda("nodejs=22") / "bin/node"]
    env = {"KIMI_MODEL_NAME": "scripted", "KIMI_MODEL_API_KEY": "dummy-key", "KIMI_MODEL_BASE_URL": f"{URL}/v1"}
    return Tool(programs, env | {"KIMI_DISABLE_TELEMETRY": "1"})


def copilot() -> Tool:
    programs = [install.npm("@github/copilot@1.0.102") / "copilot", install.host_program("node")]
    env = {"COPILOT_PROVIDER_BASE_URL": f"{URL}/v1", "COPILOT_PROVIDER_API_KEY": "dummy-key"}
    return Tool(programs, env | {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "gpt-4.1"})


QWEN_SETTINGS = """{
  "privacy": {"usageStatisticsEnabled": false},
  "model": {"generationConfig": {"maxRetries": 0}}
}"""


def qwen() -> Tool:
    programs = [install.npm("@qwen-code/qwen-code@0.24.4") / "qwen", install.conda("nodejs=22") / "bin/node"]
    env = {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": "dummy-key", "OPENAI_MODEL": "scripted"}
    return Tool(programs, env, {".qwen/settings.json": QWEN_SETTINGS})


def claude_acp() -> Tool:
    program = install.npm("@agentclientprotocol/claude-agent-acp@0.117.1") / "claude-agent-acp"
    return Tool([program, install.conda("nodejs=22") / "bin/node"], claude().env)


def codex_acp() -> Tool:
    program = install.npm("@agentclientprotocol/codex-acp@2.14.1") / "codex-acp"
    return Tool([program, install.conda("nodejs=22") / "bin/node"], codex().env, codex().home_files)


def rclone() -> Tool:
    return Tool([install.conda("rclone=1.73.3") / "bin/rclone"])
