"""Three forges behind one interface: a real Gitea, and mocks of GitHub and GitLab behind the real `gh` and `glab`.

with forge_server("gitea", root) as server:
    repo = Repo(Machine(tmp_path, server.network))
    repo.commit({"list.txt": "first"})
    project = server.publish(repo)
    project.file_issue("Add a line", "At the end", labels=["autopilot"])
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .mock_project import MockServer
from .project import ForgeServer
from .real_gitea import GiteaServer

KINDS = ["gitea", "github", "gitlab"]


@contextmanager
def forge_server(kind: str, root: Path) -> Iterator[ForgeServer]:
    server = GiteaServer(root) if kind == "gitea" else MockServer(root, kind)
    with server.running():
        yield server
