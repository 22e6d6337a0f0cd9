"""Each agent program that can be installed, and what a test must know in order to treat them all alike."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from . import install, tools
from .machine import Machine, write_files
from .model import URL
from .repo import Repo
from .script import Json, write

OPENCODE_PROVIDER = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{URL}/v1"}, "models": {"m": {}}}
OPENCODE_SETTINGS = {".config/opencode/opencode.json": json.dumps({"provider": {"local": OPENCODE_PROVIDER}})}


@dataclass(frozen=True)
class Agent:
    install: Callable[[], tools.Tool]
    # With none, the agent's name serves as its profile.
    profile: str = ""
    # These cut its own retries short.
    env: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, str] = field(default_factory=dict)


AGENTS = {
    "claude": Agent(tools.claude, env={"CLAUDE_CODE_MAX_RETRIES": "1"}),
    "codex": Agent(tools.codex),
    "gemini": Agent(tools.gemini),
    "opencode": Agent(tools.opencode, 'kind = "opencode"\nmodel = "local/m"', home_files=OPENCODE_SETTINGS),
    "aider": Agent(tools.aider, 'kind = "aider"\nmodel = "openai/gpt-4o"'),
    "kimi": Agent(tools.kimi, env={"KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "1"}),
    "copilot": Agent(tools.copilot),
    "qwen": Agent(tools.qwen),
}

# Programs that are also kinds, over the Agent Client Protocol.
OVER_ACP = {
    "claude-acp": Agent(tools.claude_acp),
    "codex-acp": Agent(tools.codex_acp),
    "kimi-acp": Agent(tools.kimi),
    "opencode-acp": Agent(
        tools.opencode, 'kind = "acp"\ncommand = ["opencode", "acp"]\nmodel = "local/m"', home_files=OPENCODE_SETTINGS
    ),
}

WITH_A_SHELL = [name for name in AGENTS if name != "aider"]


# Most of a short run of these goes to compiling their scripts, which the last two do again in a second process.
SLOW_TO_START = ("kimi", "kimi-acp", "gemini", "qwen")


def start_quickly(machine: Machine) -> str:
    """Has Node.js keep what it compiles for all tests. Returns the line of config that lets it."""
    folder = install.cache() / "node-compile-cache"
    folder.mkdir(exist_ok=True)
    env = {"NODE_COMPILE_CACHE": str(folder), "GEMINI_CLI_NO_RELAUNCH": "true", "QWEN_CODE_NO_RELAUNCH": "true"}
    machine.add(tools.Tool([install.conda("nodejs=22") / "bin/node"], env))
    return f"workspace.writable = {json.dumps([str(folder)])}\n"


def cast(repo: Repo, name: str, *roles: str, config: str = "", as_installed: bool = False) -> None:
    """Has the program play these roles, and an approving script all others.

    With `as_installed`, it starts just as it does for a user, however long that takes.
    """
    agent = (AGENTS | OVER_ACP)[name]
    repo.machine.add(agent.install(), tools.Tool(env=agent.env, home_files=agent.home_files))
    if name in SLOW_TO_START and not as_installed:
        config = start_quickly(repo.machine) + config
    text = config + "\n" + repo.command_profile([{"note.txt": "made\n"}])
    if agent.profile:
        text += f"[profiles.{name}]\n{agent.profile}\n"
    text += '[roles]\ndefault = "script"\n'
    for role in ("planner", "critic", "implementer", "examiner", "reviewer", "auditor"):
        text += f'{role} = "{name if role in roles else "script"}"\n'
    write_files(repo.machine.home, {".config/git-autopilot/config.toml": text})


def new_file(name: str, path: str, content: str) -> Json:
    """The step with which this program makes a file. aider has no tools, and takes an edit from the model's words."""
    if name == "aider":
        return {"do": "say", "text": f"{path}\n```\n<<<<<<< SEARCH\n=======\n{content}>>>>>>> REPLACE\n```\n"}
    return write(path, content)
