"""Options that several verbs share, declared once as the fields of a dataclass."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Verb = Callable[..., None]


def option_group(group: type) -> Callable[[Verb], Verb]:
    """A decorator that shows typer the fields of `group` as options, and hands them to the verb
    in its argument of that type."""
    fields = inspect.signature(group).parameters

    def decorate(verb: Verb) -> Verb:
        own = dict(inspect.signature(verb).parameters)
        (taker,) = (name for name in own if own[name].annotation is group)
        del own[taker]

        @functools.wraps(verb)
        def command(**given: Any) -> None:
            together = group(**{name: given.pop(name) for name in fields})
            verb(**{taker: together}, **given)

        parameters = [*own.values(), *fields.values()]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate
