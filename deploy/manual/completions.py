"""Completions for bash, zsh and fish."""

from collections.abc import Iterator
from shlex import quote

from usage import Option, Usage

BASH = """\
_{name}() {{
    local cur=$2 previous=$3 command= word options= words= files=
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    [[ $cur != = ]] || cur=
    for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
        [[ $command || " {commands} " != *" $word "* ]] || command=$word
    done
    case $command in
{cases}
    esac
    [[ $cur != -* ]] || words=$options files=
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
    [[ ! $files ]] || compopt -o default
}}
complete -F _{name} {name}
"""


def bash_case(label: str, usage: Usage) -> Iterator[str]:
    spellings = " ".join(f"--{option.name}" for option in usage.options)
    words = " ".join([command.name for command in usage.commands] + usage.actions)
    yield f"    {label})"
    yield f"        options={quote(spellings)}"
    yield "        case $previous in"
    for option in usage.options:
        if option.value:
            offer = f"words={quote(' '.join(option.choices))} files={'1' * option.takes_path}"
            yield f"        {' | '.join(option.spellings)}) {offer} ;;"
    yield f"        *) words={quote(words)} files={'1' * usage.takes_path} ;;"
    yield "        esac"
    yield "        ;;"


def bash(program: Usage) -> str:
    cases = [line for command in program.commands for line in bash_case(command.name, command)]
    return BASH.format(
        name=program.name,
        commands=" ".join(command.name for command in program.commands),
        cases="\n".join([*cases, *bash_case("*", program)]),
    )


def zsh_escape(text: str) -> str:
    return "".join("\\" * (character in "\\[]:") + character for character in text)


def zsh_option(option: Option) -> Iterator[str]:
    action = f"({' '.join(option.choices)})" if option.choices else "_files" * option.takes_path
    value = f":{zsh_escape(option.value)}:{action or ' '}" if option.value else ""
    for spelling in option.spellings:
        joint = "" if not option.value else "=" if spelling.startswith("--") else "+"
        yield f"*{spelling}{joint}[{zsh_escape(option.help)}]{value}"


def zsh_arguments(usage: Usage, *more: str) -> str:
    specs = [spec for option in usage.options for spec in zsh_option(option)]
    if usage.actions:
        specs.append(f"1:action:({' '.join(usage.actions)})")
    if usage.takes_path:
        specs.append("*:file:_files")
    return " \\\n    ".join(["_arguments", *map(quote, [*specs, *more])])


def zsh(program: Usage) -> str:
    if not program.commands:
        return f"#compdef {program.name}\n{zsh_arguments(program)}\n"
    listed = [quote(f"{command.name}:{command.summary}") for command in program.commands]
    lines = [
        f"#compdef {program.name}",
        "local context state state_descr line",
        "local -A opt_args",
        f"local -a choices=({' '.join(listed)})",
        zsh_arguments(program, "1:command:->command", "*::argument:->argument") + " && return",
        "case $state:$words[1] in",
        "command:*) _describe command choices ;;",
        *(f"argument:{command.name}) {zsh_arguments(command)} ;;" for command in program.commands),
        "esac\n",
    ]
    return "\n".join(lines)


def fish_options(start: str, usage: Usage) -> Iterator[str]:
    for option in usage.options:
        line = f"{start} -l {option.name}" + f" -s {option.letter}" * bool(option.letter)
        if option.value:
            line += " -r -F" if option.takes_path else f" -x -a {quote(' '.join(option.choices))}"
        yield f"{line} -d {quote(option.help)}"


def fish(program: Usage) -> str:
    start = f"complete -c {program.name}"
    first = f"{start} -n __fish_use_subcommand" if program.commands else start
    lines = [f"{start} -f", *fish_options(first, program)]
    for command in program.commands:
        within = f"{start} -n '__fish_seen_subcommand_from {command.name}'"
        lines.append(f"{first} -a {command.name} -d {quote(command.summary)}")
        lines += fish_options(within, command)
        lines += [f"{within} -a {action}" for action in command.actions]
        lines += [f"{within} -F"] * command.takes_path
    return "\n".join([*lines, ""])
