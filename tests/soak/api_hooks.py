"""Takes Schemathesis past the first check of a route, by mixing in parts of good requests."""

import json
import random
from pathlib import Path
from urllib.parse import parse_qsl

import schemathesis

GOOD = json.loads(Path("good.json").read_text())
chance = random.Random(1)


def mixed(good, made_up):
    """The good one, with one or two members of the other."""
    return good | dict(
        chance.sample(list(made_up.items()), min(len(made_up), chance.randint(1, 2)))
    )


@schemathesis.hook
def before_call(context, case, kwargs):
    examples = GOOD.get(case.operation.label)
    if examples and chance.random() < 0.7:
        good = chance.choice(examples)
        case.path_parameters = dict.fromkeys(case.path_parameters or {}, good["part"])
        if good["body"] and isinstance(case.body, dict):
            case.body = mixed(good["body"], case.body)
        case.query = mixed(dict(parse_qsl(good["query"])), case.query or {})
    # A job that nobody measures would hold the answer back for as long as it says.
    if case.query and str(case.query.get("wait", ""))[:1].isdigit():
        case.query["wait"] = "1"
