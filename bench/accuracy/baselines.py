"""What we are measured against: LangExtract, and the paper's text-style prompt."""

import re
from collections import defaultdict
from dataclasses import replace

from bench.accuracy.runs import Setup
from bench.peers import run_peer
from code4uie import Files, Limits, Record
from code4uie.call.backends import backend_for
from code4uie.call.caller import Caller
from code4uie.call.limits.budget import Budget
from code4uie.call.model import Reply
from code4uie.call.requester import Journal, Requester
from code4uie.parse.calls import Call, calls_in
from code4uie.prompt.form import Prompt, Shot


def by_langextract(sentences: list[Record], examples: list[Record], setup: Setup) -> list[Record]:
    if not setup.base_url:
        raise SystemExit("LangExtract needs a server on this machine: give --model and --base-url")
    documents, shown, output = (
        setup.folder / f"langextract-{part}-{len(sentences)}.jsonl"
        for part in ("input", "examples", "results")
    )
    if not output.exists():
        setup.folder.mkdir(parents=True, exist_ok=True)
        for path, records in ((documents, sentences), (shown, examples)):
            path.write_bytes(b"".join(map(Record.to_line, records)))
        name = setup.model.partition(":")[2]
        run_peer(
            "langextract",
            url=setup.base_url,
            documents=documents,
            examples=shown,
            concurrency=1,
            output=output,
            model=name,
        )
    return list(Files(output))


class TextStyle:
    """Puts an event prompt into words, as in the paper's Tables 3 and 5, and the reply back into code."""

    width = 16

    def __init__(self, model: str, base_url: str | None, api_key_env: str | None) -> None:
        backend = backend_for(model, base_url, api_key_env, None, {}, Limits().timeout)
        self._caller = Caller(backend, Limits(), Budget(None), self.width)

    async def complete(self, prompt: Prompt) -> Reply:
        types = re.findall(r"^class (\w+)\((?!Entity)", prompt.header, re.MULTILINE)
        roles = dict.fromkeys(re.findall(r"(\w+): list\[", prompt.header))
        header = (
            "Extract the events in the text. Write each as (event type: trigger"
            f"{'; role: argument' * bool(roles)}), or write None.\nEvent types: {', '.join(types)}"
        ) + f"\nRoles: {', '.join(roles)}" * bool(roles)
        shots = tuple(
            Shot(_sentence(question), f"Answer: {_in_words(answer)}") for question, answer in prompt.shots
        )
        asked = Prompt(header, shots, _sentence(prompt.question), prompt.max_tokens, "Answer:", ("\n",))
        reply = await self._caller.complete(asked, Requester(Journal(), is_interactive=False))
        return replace(reply, text=_in_code(reply.text))


def _sentence(question: str) -> str:
    return "Text: " + question.removeprefix("text = ")[1:-1]


def _in_words(code: str) -> str:
    events = []
    for call in calls_in(code):
        fillers = [
            (role, value) for role, values in call.keywords if isinstance(values, list) for value in values
        ]
        parts = [f"{role}: {value.args[0] if isinstance(value, Call) else value}" for role, value in fillers]
        events.append(f"({'; '.join([f'{call.name}: {call.args[0]}', *parts])})")
    return ", ".join(events) or "None"


def _in_code(words: str) -> str:
    calls = []
    for name, inside in re.findall(r"\((\w+): (.*?)\)(?=, \(|\s*$)", words):
        trigger, *parts = inside.split("; ")
        roles = defaultdict(list)
        for role, _, value in (part.partition(": ") for part in parts):
            roles[re.sub(r"\W", "_", role)].append(value)
        calls.append(
            f"{name}({', '.join([repr(trigger), *(f'{role}={values!r}' for role, values in roles.items())])})"
        )
    return f"result = [{', '.join(calls)}]"
