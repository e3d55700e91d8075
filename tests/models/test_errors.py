import pytest

from zcor.models.errors import InputError


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("give --as-of last, or a date", 'give as_of="last", or a date'),
        ("give --as-of with a date", "give `as_of` with a date"),
        ("train a model, or use --demo", "train a model, or use demo=True"),
        ("judge it with `zcor evaluate --onsets`", "judge it with `zcor evaluate --onsets`"),
        ("export --final.csv is empty", "export --final.csv is empty"),
    ],
)
def test_each_caller_reads_an_option_as_they_would_give_it(written, in_python):
    error = InputError(written)
    assert (error.for_command, str(error)) == (written, in_python)
