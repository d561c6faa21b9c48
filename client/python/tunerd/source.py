"""A kernel's text, with the headers and flags that belong to it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .documents import Document, given

LANGUAGES = {".tile": "tile", ".c": "c", ".cu": "cuda", ".hip": "hip"}

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)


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
        files: dict[str, str] = {}
        if language != "tile":
            _collect_headers(text, "", file.parent, [Path(folder) for folder in include], files)
        return cls(text, language, name, files, options)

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


def _collect_headers(
    text: str, sent_folder: str, folder: Path, include: list[Path], files: dict[str, str]
) -> None:
    """Sends each header under the path by which the daemon's compiler will look for it.

    One that is not found here is the toolkit's, or the compiler's to complain of.
    """
    for quoted, angled in _INCLUDE.findall(text):
        places = [(folder / quoted, os.path.join(sent_folder, quoted))] if quoted else []
        places += [(root / (quoted or angled), quoted or angled) for root in include]
        for file, path in places:
            if file.is_file():
                if (path := os.path.normpath(path)) not in files:
                    files[path] = _read_text(file)
                    _collect_headers(
                        files[path], os.path.dirname(path), file.parent, include, files
                    )
                break
