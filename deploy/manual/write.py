"""write.py BIN SHARE: writes the manual pages and shell completions of the programs in BIN."""

import os
import subprocess
import sys
import time
from pathlib import Path

import completions
import man
from usage import read_usage


def write_for(program: Path, section: int, share: Path) -> None:
    usage = read_usage(program)
    version = subprocess.check_output([program, "--version"], text=True).split()[-1]
    when = time.gmtime(float(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    date = time.strftime("%Y-%m-%d", when)
    files = {
        f"man/man{section}/{usage.name}.{section}": man.page(usage, section, version, date),
        f"bash-completion/completions/{usage.name}": completions.bash(usage),
        f"zsh/vendor-completions/_{usage.name}": completions.zsh(usage),
        f"fish/vendor_completions.d/{usage.name}.fish": completions.fish(usage),
    }
    for name, text in files.items():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_text(text)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    programs, folder = map(Path, sys.argv[1:])
    write_for(programs.absolute() / "tunerd", 8, folder)
    write_for(programs.absolute() / "tunectl", 1, folder)
