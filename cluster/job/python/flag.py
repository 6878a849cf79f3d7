"""The flag `build_custom_worker` in the text of a debug args file.

No client's protobuf knows that field, and protobuf forgets comments. So this reads just the text's outline, leniently,
and leaves values to protobuf. It runs on a system's own Python too, which may be 3.6.
"""

import re

FLAG = "build_custom_worker"
SIZE_LIMIT = 1 << 20
DEPTH_LIMIT = 64
CLOSERS = {"{": "}", "<": ">"}
TOKEN = re.compile(r"""#.*|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w.+-]+|[^\s\ufeff])""")


class Refusal(RuntimeError):
    """An error for the user, worded as cswbuild's own."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message, self.hint = message, hint

    def __str__(self) -> str:
        return f"cswbuild: {self.message}\n  hint: {self.hint}"


class Field:
    def __init__(self, name: str, start: int) -> None:
        self.name, self.start, self.end = name, start, start
        self.value = ""  # Its last word or string, as written; or the brace that opens it.
        self.value_start = self.closer = start
        self.fields: list[Field] = []

    def find(self, name: str, *rest: str) -> "list[Field]":
        found = [field for field in self.fields if field.name == name]
        return [inner for field in found for inner in field.find(*rest)] if rest else found


class Outline(Field):
    """The fields of a text as far as it is well formed. `fault` says why it ends early."""

    def __init__(self, text: str) -> None:
        super().__init__("", 0)
        self.text, self.fault = text, ""
        self.tokens = [("", len(text)), *reversed([(m[1], m.start()) for m in TOKEN.finditer(text) if m[1]])]
        try:
            self.read_fields(self, "", 0)
        except Refusal as fault:
            self.fault = fault.message

    def refusal(self, position: int, cause: str) -> Refusal:
        line = self.text.count("\n", 0, position) + 1
        return Refusal(f"line {line}: {cause}", "correct that line")

    def take(self, field: Field, *wanted: str) -> bool:
        if self.tokens[-1][0] not in wanted:
            return False
        token, start = self.tokens.pop()
        field.end = start + len(token)
        return True

    def read_fields(self, message: Field, closer: str, depth: int) -> None:
        if depth > DEPTH_LIMIT:
            raise self.refusal(message.start, f"messages nest more than {DEPTH_LIMIT} deep")
        while self.tokens[-1][0] != closer:
            name, start = self.tokens[-1]
            if not name:
                raise self.refusal(message.start, f"`{message.name}` is never closed")
            if not name.isidentifier():
                raise self.refusal(start, f"a field's name should stand where `{name[:40]}` does")
            field = Field(name, start)
            message.fields.append(field)
            self.take(field, name)
            self.take(field, ":")
            if self.take(field, "["):
                while not self.take(field, "]"):
                    message.fields.append(Field(name, start))
                    self.read_value(message.fields[-1], depth)
                    self.take(field, ",")
            else:
                self.read_value(field, depth)
            self.take(field, ",", ";")

    def read_value(self, field: Field, depth: int) -> None:
        value, field.value_start = self.tokens[-1]
        if not re.match(r"""[\w.+{<-]|["'].""", value):
            raise self.refusal(field.start, f"`{field.name}` has no value, or a quote in it is never closed")
        field.value = value
        self.take(field, value)
        if value in CLOSERS:
            self.read_fields(field, CLOSERS[value], depth + 1)
            field.closer = self.tokens[-1][1]
            self.take(field, CLOSERS[value])
        while value[0] in "\"'" and re.match("[\"'].", self.tokens[-1][0]):
            self.take(field, self.tokens[-1][0])

    def flag_fields(self) -> "list[Field]":
        """The one that decides is the last: a field outranks a label."""
        labels = self.find("debug_mgr", "labels")
        ours = [label for label in labels if [key.value[1:-1] for key in label.find("key")] == [FLAG]]
        return [value for label in ours for value in label.find("value")] + self.find("debug_usr", FLAG)

    def is_flagged(self) -> bool:
        return any(is_on(field.value) for field in self.flag_fields()[-1:])

    def require_sound(self) -> None:
        if "\0" in self.text:
            raise Refusal("line 1: the text is UTF-16, or is no text", "save it as UTF-8")
        if self.fault:
            raise Refusal(self.fault, f"debug args are protobuf text, such as `debug_usr {{ {FLAG}: true }}`")
        for field in self.find("debug_usr"):
            if field.value not in CLOSERS:
                raise self.refusal(field.start, "`debug_usr` takes fields in braces")
        for field in self.find("debug_usr", FLAG):
            if field.value.lower() not in ("true", "t", "1", "false", "f", "0"):
                raise self.refusal(field.start, f"`debug_usr.{FLAG}` takes `true` or `false`")


def is_on(value: object) -> bool:
    return str(value).strip("\"' ").lower() in ("true", "t", "1", "yes", "on")


def is_off(value: object) -> bool:
    return str(value).strip("\"' ").lower() in ("false", "f", "0", "no", "off")


def read_text(file: str) -> str:
    """Line ends and odd bytes stay as they are."""
    with open(file, "rb") as stream:
        content = stream.read(SIZE_LIMIT + 1)
    if len(content) > SIZE_LIMIT:
        raise Refusal("it is larger than 1.0 MB", "name a debug args file")
    return content.decode("utf-8", "surrogateescape")


def outline_of(text: str) -> Outline:
    """Python, and so the client, ends a line at a lone CR too. Positions are those of `text`."""
    return Outline(re.sub(r"\r(?!\n)", "\n", text))


def with_flag(text: str) -> str:
    """The text with the flag on, and its comments and layout as they were."""
    outline = outline_of(text)
    outline.require_sound()
    if outline.is_flagged():
        return text
    for field in outline.find("debug_usr", FLAG)[-1:]:
        return text[: field.value_start] + "true" + text[field.value_start + len(field.value) :]
    line_end = "\r\n" if "\r\n" in text else "\n"
    for message in outline.find("debug_usr")[-1:]:
        line = text.rfind("\n", 0, message.closer) + 1
        if text[line : message.closer].strip():
            return f"{text[: message.closer].rstrip(' ')} {FLAG}: true {text[message.closer :]}"
        indents = re.findall(r"\n([ \t]*)\w", text[message.start : line])
        indent = indents[0] if indents else text[line : message.closer] + "  "
        return f"{text[:line]}{indent}{FLAG}: true{line_end}{text[line:]}"
    gap = line_end if text.strip("\ufeff") and not text.endswith("\n") else ""
    return text + gap + line_end.join(["debug_usr {", f"  {FLAG}: true", "}", ""])


def with_flag_in_hex(content: str) -> str:
    """JSON would not carry a comment that is no UTF-8."""
    return with_flag(bytes.fromhex(content).decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape").hex()
