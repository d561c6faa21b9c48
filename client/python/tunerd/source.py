"""A kernel's text, with the headers and flags that belong to it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .documents import Document, given

LANGUAGES = {".tile": "tile", ".c": "c", ".cu": "cuda", ".hip": "hip"}

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""", re.DOTALL
)
# A job has nothing above its top, so a path that climbs there is followed from this folder.
_DEEP_FOLDER = "_/_/_/_/_/_/_/_"


@dataclass(frozen=True)
class Source:
    """`name` picks one of several kernels. `files` and `options` are for C, CUDA C and HIP."""

    text: str
    language: str = "tile"
    name: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    options: Sequence[str] = ()

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        include: Sequence[str | os.PathLike[str]] = (),
        options: Sequence[str] = (),
    ) -> "Source":
        """Reads a file, in the language of its suffix, and the local headers that it includes."""
        file = Path(path)
        language, text = LANGUAGES.get(file.suffix.lower(), "tile"), _read_text(file)
        headers = _Headers([Path(folder) for folder in include])
        if language != "tile":
            headers.follow(text, "", file.parent)
        if headers.climbs:
            options = [*options, f"-I{_DEEP_FOLDER}"]
        return cls(text, language, name, headers.files, options)

    def members(self) -> Document:
        """What stands for it in a request."""
        return given(
            source=self.text,
            language=self.language,
            name=self.name,
            files=dict(self.files) or None,
            options=list(self.options) or None,
        )


def _read_text(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{file} is not UTF-8 text, at byte {error.start}") from None


def _includes(text: str) -> list[tuple[str, str]]:
    """The path of each #include outside comments, as (quoted, "") or ("", angled)."""
    lines = re.sub(r"\r\n?", "\n", text).replace("\\\n", "")
    code = _COMMENT_OR_LITERAL.sub(lambda found: found[1] or " ", lines)
    return _INCLUDE.findall(code)


@dataclass
class _Headers:
    """Each header under the path by which the daemon's compiler will look for it.

    It gives what `tunectl` sends, to the byte, so that both get one kernel id.
    """

    include: list[Path]
    files: dict[str, str] = field(default_factory=dict)
    origins: dict[str, Path] = field(default_factory=dict)
    climbs: bool = False

    def follow(self, text: str, sent_folder: str, folder: Path) -> None:
        """A header that is not found here is the toolkit's, or the compiler's to complain of."""
        for quoted, angled in _includes(text):
            path = quoted or angled
            places = [(folder, sent_folder)] if quoted else []
            places += [(root, "") for root in self.include]
            for root, sent_root in places:
                if (root / path).is_file():
                    if name := self._name(sent_root, path):
                        self._add(name, root / path)
                    break

    def _name(self, folder: str, path: str) -> str | None:
        if name := _resolve(folder, path):
            return name
        name = _resolve(_DEEP_FOLDER, path)
        self.climbs |= name is not None
        return name

    def _add(self, name: str, file: Path) -> None:
        real = file.resolve()
        first = next((known for known, origin in self.origins.items() if origin == real), None)
        if self.origins.setdefault(name, real) != real:
            raise ValueError(
                f"{self.origins[name]} and {real} are both included as {name}; "
                "name one with its folder"
            )
        if first is None:
            self.files[name] = _read_text(file)
            self.follow(self.files[name], os.path.dirname(name), file.parent)
        else:
            # A second name only leads to the first, so that `#pragma once` holds.
            self.files.setdefault(name, f'#include "{"../" * name.count("/")}{first}"\n')


def _resolve(folder: str, path: str) -> str | None:
    name = os.path.normpath(os.path.join(folder, path))
    return None if name.startswith(("/", "../")) else name
