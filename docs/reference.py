"""``python docs/reference.py > docs/api.md`` writes the API reference from the docstrings."""

import inspect
import re
from types import ModuleType

import clinbayes

HEAD = """# API reference

Generated from the docstrings by `python docs/reference.py`. Every name is reached from `import clinbayes as cb`.
`**options` are `seed`, `level` and `interval`. Names that are not listed here may change in any release.
"""


def signature(name, thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:
        return name
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name not in ("self", "cls")]
    return name + re.sub(r"<(?:function|factory).*?>(?=[,)])", "…", str(inspect.Signature(bare)))


def entry(name, thing):
    first, _, rest = inspect.cleandoc(thing.__doc__).partition("\n\n")
    lines = [f"### `{name}`", f"`{signature(name, thing)}`", first] + ([f"```text\n{rest}\n```"] if rest else [])
    members = []
    for key, member in vars(thing).items() if inspect.isclass(thing) else []:
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(member, "__func__", member)
        if key[0] != "_" and inspect.isfunction(function) and function.__doc__:
            called = inspect.isfunction(member) or isinstance(member, classmethod)
            members.append(f"- `.{signature(key, function) if called else key}`: {function.__doc__.splitlines()[0]}")
    return "\n\n".join(lines + (["\n".join(members)] if members else []))


def public(module):
    own = [name for name, thing in vars(module).items() if getattr(thing, "__module__", None) == module.__name__]
    things = {name: getattr(module, name) for name in sorted(getattr(module, "__all__", own)) if name[0] != "_"}
    return {name: thing for name, thing in things.items() if inspect.isfunction(thing) or inspect.isclass(thing)}


def page():
    top = public(clinbayes)
    parts = [HEAD.strip(), "## cb", *(entry(name, thing) for name, thing in top.items())]
    for name in sorted(clinbayes.__all__):
        if isinstance(module := getattr(clinbayes, name), ModuleType):
            parts += [f"## cb.{name}", module.__doc__.splitlines()[0]]
            parts += [
                entry(f"{name}.{key}", thing) for key, thing in public(module).items() if thing not in top.values()
            ]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
