"""The attributes, the formatting and the pickling of the errors and the warning."""

import copy
import pickle

import pytest
from synthetic import make_sales

import lagwise
from lagwise import FileError, Forecaster, LagwiseError, LagwiseWarning, ModelFileError, ParameterError
from lagwise.exceptions import Argument, emit_warning, format_remainder, format_values, make_read_error

ERROR_TYPES = [getattr(lagwise, name) for name in lagwise.__all__ if name.endswith("Error")]
MESSAGE_TYPES = [*ERROR_TYPES, LagwiseWarning]


def format_as_flag(argument):
    return f"--{argument.name}" if argument.value is ... else f"--{argument.name} {argument.value}"


@pytest.mark.parametrize("error_type", ERROR_TYPES)
def test_error_subclasses_lagwise_error_and_value_error(error_type):
    assert issubclass(error_type, LagwiseError)
    assert issubclass(error_type, ValueError)


def test_model_file_error_subclasses_file_error():
    assert issubclass(ModelFileError, FileError)


def test_warning_subclasses_user_warning_and_not_lagwise_error():
    assert issubclass(LagwiseWarning, UserWarning)
    assert not issubclass(LagwiseWarning, LagwiseError)


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (Argument("level"), "level="),
        (Argument("level", 80), "level=80"),
        (Argument("freq", "1d"), "freq='1d'"),
        (Argument("freq", None), "freq=None"),
        (Argument("known", ["price"]), "known=['price']"),
    ],
    ids=str,
)
def test_argument_formats_as_keyword_argument(argument, expected):
    assert str(argument) == expected


ATTRIBUTE_CASES = {
    "string": ("Invalid.", {}, None, None),
    "empty template": (t"", {}, None, None),
    "keywords": ("Invalid.", {"parameter": "df", "value": "price"}, "df", "price"),
    "leading argument": (t"{Argument('level', 0)} is invalid.", {}, "level", 0),
    "leading argument without value": (t"{Argument('level')} is invalid.", {}, "level", None),
    "leading argument and value keyword": (t"{Argument('level')} has 0.", {"value": 0}, "level", 0),
    "leading argument in nested template": (t"{t'{Argument("gap", -1)} is'} invalid.", {}, "gap", -1),
    "later argument": (t"Pass {Argument('level', 80)}.", {}, None, None),
    "keywords override argument": (t"{Argument('level', 0)}.", {"parameter": "df", "value": 1}, "df", 1),
}


@pytest.mark.parametrize("message_type", [LagwiseError, LagwiseWarning])
@pytest.mark.parametrize(("message", "keywords", "parameter", "value"), ATTRIBUTE_CASES.values(), ids=ATTRIBUTE_CASES)
def test_constructor_sets_parameter_and_value(message_type, message, keywords, parameter, value):
    exception = message_type(message, **keywords)
    assert (exception.parameter, exception.value) == (parameter, value)


def test_message_formats_other_interpolations_as_f_string():
    column = "price"
    error = LagwiseError(t"{column!r} has {12345:,} rows, {0.25:.0%} null: {column:>6}.")
    assert str(error) == "'price' has 12,345 rows, 25% null:  price."


def test_format_message_formats_only_arguments():
    fix = t"Pass {Argument('freq')}."
    error = LagwiseError(t"{Argument('level', 0)} conflicts with the column {'gap=1'!r}. {fix}")
    assert str(error) == "level=0 conflicts with the column 'gap=1'. Pass freq=."
    assert error.format_message(format_as_flag) == "--level 0 conflicts with the column 'gap=1'. Pass --freq."


@pytest.mark.parametrize("message_type", MESSAGE_TYPES)
@pytest.mark.parametrize(
    "copy_exception",
    [lambda exception: pickle.loads(pickle.dumps(exception)), copy.deepcopy],
    ids=["pickle", "deepcopy"],
)
def test_copy_keeps_type_message_and_attributes(message_type, copy_exception):
    original = message_type(t"{Argument('level')} has {0.8}. Pass {Argument('level', 80)}.", value=0.8)
    original.add_note("In partition 3.")
    restored = copy_exception(original)
    assert type(restored) is message_type
    assert restored.args == ("level= has 0.8. Pass level=80.",)
    assert (restored.parameter, restored.value) == ("level", 0.8)
    assert restored.format_message(format_as_flag) == "--level has 0.8. Pass --level 80."
    assert restored.__notes__ == ["In partition 3."]


def test_pickle_keeps_error_raised_by_library():
    with pytest.raises(ParameterError) as error:
        Forecaster(0)
    restored = pickle.loads(pickle.dumps(error.value))
    assert (restored.parameter, restored.value, str(restored)) == ("horizon", 0, str(error.value))


def test_emit_warning_sets_parameter_and_value():
    with pytest.warns(LagwiseWarning) as caught:
        emit_warning("Skipped.", parameter="skip", value="s01")
    (warning,) = caught
    assert (warning.message.parameter, warning.message.value, str(warning.message)) == ("skip", "s01", "Skipped.")


def test_emit_warning_is_attributed_to_caller_outside_library():
    with pytest.warns(LagwiseWarning) as caught:
        Forecaster(2).fit(make_sales(1, 1))
    assert caught[0].filename == __file__


def test_make_read_error_keeps_first_line_of_reason():
    error = make_read_error("sales.csv", OSError("Permission denied.\nSecond line"))
    assert isinstance(error, FileError)
    assert error.value == "sales.csv"
    assert str(error).endswith("sales.csv: Permission denied.")


@pytest.mark.parametrize(
    ("values", "expected"),
    [([], ""), (["a", 1], "'a', 1"), (range(3), "0, 1 and 1 more"), (range(1002), "0, 1 and 1,000 more")],
)
def test_format_values_truncates_after_max_count(values, expected):
    assert format_values(values, max_count=2) == expected


@pytest.mark.parametrize(("total_count", "expected"), [(1, ""), (1001, " (and 1,000 more series)")])
def test_format_remainder_counts_items_after_first(total_count, expected):
    assert format_remainder(total_count, "series") == expected
