"""The providers' streaming formats, and the tools through which each agent program acts on a step."""

import json
from collections.abc import Iterator
from typing import Any, Protocol

from .script import Json

# What every answer costs. The numbers differ so that a mix-up of two kinds shows in the totals.
FRESH, CACHED, OUTPUT = 1000, 200, 50


class Wire(Protocol):
    name: str

    def prompt(self, request: Json) -> str: ...

    def tool_results(self, request: Json) -> list[str]: ...

    def events(self, request: Json, step: Json, serial: str) -> Iterator[Json]: ...


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


class Messages:
    """Anthropic's Messages API, with Claude Code's tools."""

    name = "messages"

    def prompt(self, request: Json) -> str:
        return "\n".join(text_of(message["content"]) for message in request["messages"] if message["role"] == "user")

    def tool_results(self, request: Json) -> list[str]:
        contents = [message["content"] for message in request["messages"] if isinstance(message["content"], list)]
        return [text_of(block["content"]) for blocks in contents for block in blocks if block["type"] == "tool_result"]

    def tool_call(self, step: Json) -> tuple[str, Json]:
        match step["do"]:
            case "read":
                return "Read", {"file_path": step["path"]}
            case "write":
                return "Write", {"file_path": step["path"], "content": step["content"]}
            case "replace":
                return "Edit", {"file_path": step["path"], "old_string": step["old"], "new_string": step["new"]}
            case "shell":
                return "Bash", {"command": step["command"]}
            case "judge":
                return "StructuredOutput", step["verdict"]
        raise ValueError(f"unknown step {step}")

    def events(self, request: Json, step: Json, serial: str) -> Iterator[Json]:
        block: Json
        if step["do"] == "say":
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
        else:
            tool, arguments = self.tool_call(step)
            block = {"type": "tool_use", "id": f"toolu_{serial}", "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        # On this wire, input tokens exclude cached ones.
        usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": request["model"]}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        stop = "end_turn" if step["do"] == "say" else "tool_use"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_stop"}


class Responses:
    """OpenAI's Responses API, with Codex's tools, which its default model calls from JavaScript."""

    name = "responses"

    def prompt(self, request: Json) -> str:
        return "\n".join(text_of(item["content"]) for item in request["input"] if item.get("role") == "user")

    def tool_results(self, request: Json) -> list[str]:
        return [text_of(item["output"]) for item in request["input"] if item.get("type") == "custom_tool_call_output"]

    def tool_call(self, step: Json) -> tuple[str, Any]:
        def marked(mark: str, text: str) -> str:
            return "".join(f"{mark}{line}\n" for line in text.splitlines())

        match step["do"]:
            case "read":
                return "exec_command", {"cmd": f"cat {step['path']}", "login": False}
            case "shell":
                return "exec_command", {"cmd": step["command"], "login": False}
            case "write":
                change = f"*** Add File: {step['path']}\n{marked('+', step['content'])}"
            case "replace":
                change = f"*** Update File: {step['path']}\n@@\n{marked('-', step['old'])}{marked('+', step['new'])}"
            case _:
                raise ValueError(f"unknown step {step}")
        return "apply_patch", f"*** Begin Patch\n{change}*** End Patch\n"

    def events(self, request: Json, step: Json, serial: str) -> Iterator[Json]:
        item: Json
        if step["do"] in ("say", "judge"):
            content = {"type": "output_text", "text": words(step)}
            item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": [content]}
        else:
            tool, arguments = self.tool_call(step)
            code = f"text(await tools.{tool}({json.dumps(arguments)}));"
            item = {"type": "custom_tool_call", "call_id": f"call_{serial}", "name": "exec", "input": code}
        # On this wire, input tokens include cached ones.
        usage = {
            "input_tokens": FRESH + CACHED,
            "input_tokens_details": {"cached_tokens": CACHED},
            "output_tokens": OUTPUT,
            "total_tokens": FRESH + CACHED + OUTPUT,
        }
        yield {"type": "response.created", "response": {"id": f"resp_{serial}"}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {"type": "response.completed", "response": {"id": f"resp_{serial}", "usage": usage}}


def words(step: Json) -> str:
    return str(step.get("text") or json.dumps(step["verdict"]))


class GenerateContent:
    """The Gemini API, with Gemini CLI's tools."""

    name = "generate-content"

    def prompt(self, request: Json) -> str:
        return "\n".join(text_of(turn["parts"]) for turn in request["contents"] if turn["role"] == "user")

    def tool_results(self, request: Json) -> list[str]:
        parts = [part for turn in request["contents"] for part in turn["parts"]]
        return [json.dumps(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part]

    def part(self, step: Json) -> Json:
        match step["do"]:
            case "say" | "judge":
                return {"text": words(step)}
            case "read":
                call = {"name": "read_file", "args": {"file_path": step["path"]}}
            case "write":
                call = {"name": "write_file", "args": {"file_path": step["path"], "content": step["content"]}}
            case "shell":
                call = {"name": "run_shell_command", "args": {"command": step["command"]}}
            case _:
                raise ValueError(f"unknown step {step}")
        return {"functionCall": call}

    def events(self, request: Json, step: Json, serial: str) -> Iterator[Json]:
        # On this wire, input tokens include cached ones, and output tokens exclude thoughts.
        usage = {
            "promptTokenCount": FRESH + CACHED,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT - 7,
            "thoughtsTokenCount": 7,
            "totalTokenCount": FRESH + CACHED + OUTPUT,
        }
        content = {"role": "model", "parts": [self.part(step)]}
        yield {"candidates": [{"index": 0, "content": content, "finishReason": "STOP"}], "usageMetadata": usage}


class Chat:
    """OpenAI's Chat Completions API, which Ollama serves too, with opencode's or Kimi Code's tools. aider has none."""

    name = "chat"

    def prompt(self, request: Json) -> str:
        return "\n".join(text_of(message["content"]) for message in request["messages"] if message["role"] == "user")

    def tool_results(self, request: Json) -> list[str]:
        return [text_of(message["content"]) for message in request["messages"] if message["role"] == "tool"]

    def tool_call(self, request: Json, step: Json) -> Json:
        is_kimi = any(tool["function"]["name"] == "Read" for tool in request["tools"])
        path = "path" if is_kimi else "filePath"
        match step["do"]:
            case "read":
                tool, arguments = "read", {path: step["path"]}
            case "write":
                tool, arguments = "write", {path: step["path"], "content": step["content"]}
            case "shell":
                tool, arguments = "bash", {"command": step["command"], "description": "scripted"}
            case _:
                raise ValueError(f"unknown step {step}")
        return {"name": tool.title() if is_kimi else tool, "arguments": json.dumps(arguments)}

    def events(self, request: Json, step: Json, serial: str) -> Iterator[Json]:
        message: Json
        if step["do"] in ("say", "judge"):
            message, stop = {"content": words(step)}, "stop"
        else:
            call = {"index": 0, "id": f"call_{serial}", "type": "function", "function": self.tool_call(request, step)}
            message, stop = {"tool_calls": [call]}, "tool_calls"
        # On this wire, input tokens include cached ones.
        usage = {
            "prompt_tokens": FRESH + CACHED,
            "prompt_tokens_details": {"cached_tokens": CACHED},
            "completion_tokens": OUTPUT,
            "total_tokens": FRESH + CACHED + OUTPUT,
        }
        key, kind = ("delta", "chat.completion.chunk") if request.get("stream") else ("message", "chat.completion")
        choice = {"index": 0, key: message | {"role": "assistant"}, "finish_reason": stop}
        yield {
            "id": serial,
            "object": kind,
            "created": 0,
            "model": request["model"],
            "choices": [choice],
            "usage": usage,
        }


BY_PATH_END: dict[str, Wire] = {
    "/v1/messages": Messages(),
    "/v1/responses": Responses(),
    "/v1/chat/completions": Chat(),
    ":streamGenerateContent": GenerateContent(),
}
