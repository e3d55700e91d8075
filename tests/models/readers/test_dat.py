import pytest

from tests.models.readers.reading import read

LINES = "a,F,1947-12-21,2019-06-17,I10,401.9,2018-01-13,E11.9\nb,M,1950-01-13,G30.9,2019-02-30,J06.9\nc\n"


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeffClinic export\nid,sex,birth date\n\n" + LINES.replace("\n", ",,,\r\n"),
        LINES.replace(",", " ; "),
        LINES.replace("2019-06-17", "6/17/2019").replace("2018-01-13", "20180113"),
    ],
)
def test_a_code_takes_the_date_before_it_on_its_own_line(tmp_path, text):
    (tmp_path / "a.dat").write_text(text, newline="")
    a, b, c = read(tmp_path / "a.dat")
    assert a["diagnoses"] == [("2018-01-13", "E11.9"), ("2019-06-17", "401.9"), ("2019-06-17", "I10")]
    assert (b["diagnoses"], b["left_out"]) == ([], [(None, "G30.9"), (None, "J06.9")])
    assert c == {"id": "c", "invalid": "birth_date is missing"}
