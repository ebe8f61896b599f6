"""The `lagwise` command.

`--help` imports only this module, `commands` and `options`, which import everything else lazily. Typer evaluates the
annotations of a command, so those must not use a lazily imported name.
"""

from typing import Annotated

import typer

from lagwise.cli.commands.backtest import run_backtest
from lagwise.cli.commands.forecast import run_forecast
from lagwise.cli.commands.regress import run_regress
from lagwise.cli.commands.saved_model import run_future, run_predict, run_update
from lagwise.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("forecast")(run_forecast)
app.command("backtest")(run_backtest)
app.command("predict")(run_predict)
app.command("future")(run_future)
app.command("update")(run_update)
app.command("regress")(run_regress)


def _print_version(is_requested: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if is_requested:
        typer.echo(f"lagwise {__version__}")
        raise typer.Exit


@app.callback(help="Fast, explainable forecasts of retail demand, energy load and traffic.")
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Declare the options that precede the command name."""


def main() -> None:
    """Run the command given by `sys.argv`."""
    app(prog_name="lagwise")
