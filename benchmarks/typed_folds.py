"""The loops of `folds.py` over msgspec's typed structs, which decode only the fields that they name."""

from collections.abc import Iterable

from msgspec import Struct

from benchmarks.folds import Folded


class Record(Struct, gc=False):
    pass


class Message(Record):
    content: str
    thinking: str = ""


class OllamaChat(Record):
    message: Message
    done: bool
    eval_count: int = 0


def ollama_chat(records: Iterable[OllamaChat]) -> Folded:
    text, thinking = [], []
    for record in records:
        if piece := record.message.content:
            text.append(piece)
        else:
            thinking.append(record.message.thinking)
        if record.done:
            yield "".join(text), "".join(thinking), record.eval_count
            text, thinking = [], []


class OllamaGenerate(Record):
    response: str
    done: bool
    thinking: str = ""
    eval_count: int = 0


def ollama_generate(records: Iterable[OllamaGenerate]) -> Folded:
    text, thinking = [], []
    for record in records:
        if piece := record.response:
            text.append(piece)
        else:
            thinking.append(record.thinking)
        if record.done:
            yield "".join(text), "".join(thinking), record.eval_count
            text, thinking = [], []


class Usage(Record):
    completion_tokens: int = 0
    output_tokens: int = 0


class Delta(Record):
    content: str = ""
    reasoning_content: str = ""


class Choice(Record):
    delta: Delta


class Chat(Record):
    choices: list[Choice]
    usage: Usage | None


def openai_chat(records: Iterable[Chat]) -> Folded:
    text, thinking = [], []
    for record in records:
        if record.usage:
            yield "".join(text), "".join(thinking), record.usage.completion_tokens
            text, thinking = [], []
        elif piece := (delta := record.choices[0].delta).content:
            text.append(piece)
        else:
            thinking.append(delta.reasoning_content)


class ChatWithId(Chat):
    id: str


def openai_interleaved(records: Iterable[ChatWithId]) -> Folded:
    open_now: dict[str, tuple[list[str], list[str]]] = {}
    for record in records:
        if record.usage:
            text, thinking = open_now.pop(record.id)
            yield "".join(text), "".join(thinking), record.usage.completion_tokens
        elif piece := (delta := record.choices[0].delta).content:
            open_now[record.id][0].append(piece)
        else:
            open_now.setdefault(record.id, ([], []))[1].append(delta.reasoning_content)


class Text(Record):
    text: str = ""


class Completion(Record):
    choices: list[Text]
    usage: Usage | None = None


def openai_completions(records: Iterable[Completion]) -> Folded:
    text = []
    for record in records:
        if record.usage:
            yield "".join(text), "", record.usage.completion_tokens
            text = []
        else:
            text.append(record.choices[0].text)


class BlockDelta(Text):
    thinking: str = ""


class Anthropic(Record):
    delta: BlockDelta | None = None
    usage: Usage | None = None


def anthropic(records: Iterable[Anthropic]) -> Folded:
    text, thinking = [], []
    for record in records:
        if delta := record.delta:
            if delta.text:
                text.append(delta.text)
            elif record.usage:
                yield "".join(text), "".join(thinking), record.usage.output_tokens
                text, thinking = [], []
            else:
                thinking.append(delta.thinking)


class Body(Record):
    usage: Usage | None


class Event(Record):
    type: str
    delta: str = ""
    response: Body | None = None


def openai_responses(records: Iterable[Event]) -> Folded:
    text, thinking = [], []
    for record in records:
        if record.type == "response.output_text.delta":
            text.append(record.delta)
        elif record.type == "response.reasoning_summary_text.delta":
            thinking.append(record.delta)
        elif record.response and record.response.usage:
            yield "".join(text), "".join(thinking), record.response.usage.output_tokens
            text, thinking = [], []


class Part(Text):
    thought: bool = False


class Content(Record):
    parts: list[Part]


class Candidate(Record):
    content: Content
    finishReason: str = ""


class Counts(Record):
    candidatesTokenCount: int


class Gemini(Record):
    candidates: list[Candidate]
    usageMetadata: Counts


def gemini(records: Iterable[Gemini]) -> Folded:
    text, thinking = [], []
    for record in records:
        candidate = record.candidates[0]
        for part in candidate.content.parts:
            (thinking if part.thought else text).append(part.text)
        if candidate.finishReason:
            yield "".join(text), "".join(thinking), record.usageMetadata.candidatesTokenCount
            text, thinking = [], []
