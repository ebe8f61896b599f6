"""Option groups: options that are declared once and added to several commands."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

from typer import Option

type Command = Callable[..., None]
type OptionValues = dict[str, Any]  # The values of a group's options, by Python parameter name.


class OptionSpec(NamedTuple):
    """The declaration of one option. By default it is an optional string.

    The value of an option that `is_negated` is False if its flag is given, and otherwise True.
    """

    flag: str
    help: str
    metavar: str | None = None
    value_type: Any = str | None
    is_required: bool = False
    is_negated: bool = False


def add_option_group(group_name: str, specs: Mapping[str, OptionSpec]) -> Callable[[Command], Command]:
    """Return a decorator that adds options to a command.

    Args:
        group_name: The command's parameter that receives the `OptionValues`. The options replace it in the signature,
            so its position sets their position in the help.
        specs: The options, by their keys in the `OptionValues`.
    """

    def decorate_command(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            group_values = {name: arguments.pop(name) for name in specs}
            command(**arguments, **{group_name: group_values})

        parameters: list[inspect.Parameter] = []
        for parameter in inspect.signature(command).parameters.values():
            if parameter.name == group_name:
                parameters.extend(_make_parameter(name, spec) for name, spec in specs.items())
            else:
                parameters.append(parameter)
        run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return decorate_command


def _negate_value(is_given: bool) -> bool:
    return not is_given


def _make_parameter(name: str, spec: OptionSpec) -> inspect.Parameter:
    """Return the keyword-only parameter from which typer builds the option `spec`."""
    option = Option(
        spec.flag, metavar=spec.metavar, help=spec.help, callback=_negate_value if spec.is_negated else None
    )
    optional_default = False if spec.value_type is bool else None
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if spec.is_required else optional_default,
        annotation=Annotated[spec.value_type, option],
    )
