"""A parser that passes on only what was given, so that every default is the Python function's own."""

import argparse
import inspect
import re
from typing import Any, NoReturn

import clinbayes
from clinbayes.core.errors import InputError


class Parser(argparse.ArgumentParser):
    """Refuses with one short message, and lets a value such as -1/10 reach the code that can explain it.

    ``defaults_from`` names the function or class of `clinbayes` whose signature holds the defaults.
    """

    defaults_from: tuple[str, ...] = ()

    def __init__(self, **keywords: Any) -> None:
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            **keywords,
        )
        self._negative_number_matcher = re.compile(r"-\.?\d|-[-,]*\+")
        self.register("action", None, Once)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")

    def format_help(self) -> str:
        defaults = {name: value for source in self.defaults_from for name, value in _defaults(source).items()}
        for action in self._actions:
            if action.dest in defaults and action.option_strings and action.nargs != 0:
                default = str(defaults[action.dest]).replace("%", "%%")
                action.help = f"{action.help} (default: {default})" if action.help else f"default: {default}"
        return super().format_help()


class Once(argparse.Action):
    """Store a value, and refuse a second one, which would silently replace the first."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        if option and self.dest in namespace:
            parser.error(f"{option} is given twice, and takes one value")
        if value is not argparse.SUPPRESS:
            setattr(namespace, self.dest, value)


class Pairs(argparse.Action):
    """Gather the (key, value) pairs of a repeated option in a dictionary."""

    def __call__(self, parser: Any, namespace: Any, pair: Any, option: str | None = None) -> None:
        pairs = vars(namespace).setdefault(self.dest, {})
        key, value = pair
        if key in pairs:
            parser.error(f"{option} gives {key!r} twice. Give it once")
        pairs[key] = value


def _defaults(source: str) -> dict[str, Any]:
    """The defaults that are worth showing: numbers and words."""
    function: Any = clinbayes
    for name in source.split("."):
        function = getattr(function, name)
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if type(each.default) in (int, float, str) and each.default}
