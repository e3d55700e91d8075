from datetime import date

import polars as pl
import pytest

from zcor.models.errors import InputError
from zcor.models.readers.tables.dates import DateColumn


def parsed(*batches, order=None, births=False):
    cells = [pl.Series(batch) for batch in batches]
    column = DateColumn("the column", order, lambda: cells, births)
    return [day for batch in cells for day in column.parse(batch)[0]]


@pytest.mark.parametrize(
    "text",
    [
        *("2019-06-17", " 2019/6/17 ", "2019.06.17", "20190617", 20190617, 20190617.0, "20190617233000"),
        *("2019-06-17T23:30:00-08:00", "2019-06-17 23:30:00.000", "20190617T233000", "17JUN2019:23:30:00"),
        *("6/17/2019", "17/06/2019", "17.06.2019", "06-17-2019", "6/17/19", "6/17/19 0:00", "06172019"),
        *("17-Jun-2019", "17-JUN-19", "17JUN2019", "June 17, 2019", "Mon, 17 Jun 2019", "17th of June 2019"),
        *("6/17/2019 11:30 PM", "Monday, June 17, 2019 at 11:30 PM", "2019-Jun-17", "2019年6月17日"),
    ],
)
def test_usual_spellings(text):
    assert parsed([text]) == [date(2019, 6, 17)]


def test_a_zoned_time_keeps_its_local_day():
    evening = pl.Series(["2019-06-17 23:30"]).str.to_datetime().dt.replace_time_zone("America/Los_Angeles")
    assert parsed(evening) == [date(2019, 6, 17)]


def test_a_later_batch_settles_the_order_of_an_earlier_one():
    assert parsed(["01/02/2020"], ["13/02/2020"])[0] == date(2020, 2, 1)
    assert parsed(["01/02/2020"], ["02/13/2020"])[0] == date(2020, 1, 2)


def test_the_option_settles_an_ambiguous_column():
    with pytest.raises(InputError, match='give date_order="dmy" or date_order="mdy"'):
        parsed(["01/02/2020", "2020-05-13"])
    assert parsed(["01/02/2020"], order="dmy") == [date(2020, 2, 1)]
    assert parsed(["01/01/2020"]) == [date(2020, 1, 1)]


@pytest.mark.parametrize(
    ("cells", "settings", "cause"),
    [
        (["13/02/2020", "02/13/2020"], {}, "mixes day-first and month-first"),
        (["13/02/2020"], {"order": "mdy"}, 'do not fit date_order="mdy"'),
        (["19-06-17"], {}, 'date_order="dmy" or date_order="ymd"'),
        (["43633", "43634", "43635"], {}, "a spreadsheet's day counts"),
        (["2019-06", "2019-07", "2019-08"], {}, "no whole date"),
        (["12/21/47", "12/21/25"], {"births": True}, "either century"),
    ],
)
def test_what_cannot_be_known_is_refused(cells, settings, cause):
    with pytest.raises(InputError, match=cause):
        parsed(cells, **settings)


def test_blanks_are_not_unreadable():
    cells = pl.Series([None, "", "NULL", "N/A", "\\N", "2019-02-30"])
    days, unreadable = DateColumn("the column", None, lambda: [cells]).parse(cells)
    assert days.is_null().all()
    assert unreadable.to_list() == [False] * 5 + [True]
