"""Reads a program's --help, which it prints from the table that it parses its options by."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

OPTION = re.compile(r"  (?:-(\w), )?--([\w-]+)(?: (\S+))? *(.*)")
PATH_WORDS = re.compile(r"FILE|PATH|FOLDER")


@dataclass
class Option:
    letter: str | None
    name: str
    value: str | None
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def choices(self) -> list[str]:
        return self.value.split("|") if self.value and "|" in self.value else []

    @property
    def takes_path(self) -> bool:
        return bool(self.value and "=" not in self.value and PATH_WORDS.match(self.value))


@dataclass
class Usage:
    """A program, or one of its commands."""

    name: str
    synopsis: str
    summary: str
    paragraphs: list[str] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    commands: list["Usage"] = field(default_factory=list)

    @property
    def takes_path(self) -> bool:
        return bool(PATH_WORDS.search(self.synopsis))

    @property
    def actions(self) -> list[str]:
        """The words that a command takes first, which its help sets in backquotes."""
        if "ACTION" not in self.synopsis:
            return []
        return re.findall(r"`([a-z]+)(?: [A-Z_]+)?`", " ".join(self.paragraphs))


def read_options(lines: list[str]) -> list[Option]:
    options: list[Option] = []
    for line in lines:
        if match := OPTION.fullmatch(line):
            options.append(Option(match[1], match[2], match[3], match[4]))
        elif options and line.startswith("   "):
            options[-1].help = f"{options[-1].help} {line.strip()}".strip()
        else:
            raise ValueError(f"not the help of an option: {line!r}")
    return options


def read_usage(program: Path, *command: str) -> Usage:
    text = subprocess.check_output([program, *command, "--help"], text=True)
    (synopsis, summary, *details), *blocks = (part.splitlines() for part in text.split("\n\n"))
    name = command[0] if command else program.name
    usage = Usage(name, synopsis.removeprefix("Usage: "), summary.rstrip("."))
    for block in filter(None, [details, *blocks]):
        heading, *lines = block
        if heading == "Commands:":
            usage.commands = [read_usage(program, line.split()[0]) for line in lines]
        elif heading.startswith("Example"):
            usage.examples = [line.strip() for line in lines]
        elif heading.startswith("Options"):
            usage.options = read_options(lines)
        elif heading.startswith("  -"):
            usage.options = read_options(block)
        else:
            usage.paragraphs.append(" ".join(block))
    if not usage.options:
        raise ValueError(f"the help of {name} lists no option")
    return usage
