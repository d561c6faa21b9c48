"""A manual page, in man(7)'s macros."""

import re
from collections.abc import Iterator
from pathlib import Path

from usage import Option, Usage


def escape(text: str) -> str:
    text = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    return "\\&" * text.startswith(".") + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def paragraphs(texts: list[str]) -> Iterator[str]:
    for text in texts:
        yield from (".PP", escape(text))


def option_list(options: list[Option]) -> Iterator[str]:
    for option in options:
        names = ", ".join(f"\\fB{escape(spelling)}\\fR" for spelling in option.spellings)
        value = f" \\fI{escape(option.value)}\\fR" if option.value else ""
        yield from (".TP", names + value, escape(option.help))


def command_section(command: Usage, common: list[Option]) -> Iterator[str]:
    yield f".SS {escape(command.synopsis)}"
    yield escape(command.summary) + "."
    yield from paragraphs(command.paragraphs)
    yield from option_list([option for option in command.options if option not in common])
    for example in command.examples:
        yield from (".PP", "Example:", f"\\fB{escape(example)}\\fR")


def page(program: Usage, section: int, version: str, date: str) -> str:
    """Its last sections are those of NAME.man, beside this file."""
    summary = program.summary[0].lower() + program.summary[1:]
    lines = [
        f'.TH {program.name.upper()} {section} {date} "tunerd {version}"',
        ".nh",
        ".ad l",
        ".SH NAME",
        f"{program.name} \\- {escape(summary)}",
        ".SH SYNOPSIS",
        escape(program.synopsis),
        ".SH DESCRIPTION",
        escape(program.summary) + ".",
        *paragraphs(program.paragraphs),
        ".SH OPTIONS",
        *option_list(program.options),
    ]
    if program.commands:
        lines.append(".SH COMMANDS")
    for command in program.commands:
        lines += command_section(command, program.options)
    return "\n".join([*lines, Path(__file__).with_name(f"{program.name}.man").read_text()])
