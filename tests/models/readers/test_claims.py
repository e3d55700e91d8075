from datetime import date

import pytest

from tests.models.readers.reading import body, read, remarks, write_tables
from tests.models.readers.writers import mapped_claims
from zcor.models.errors import InputError

PEOPLE = (
    "DESYNPUF_ID,BENE_BIRTH_DT,BENE_DEATH_DT,BENE_SEX_IDENT_CD,"
    "BENE_HI_CVRAGE_TOT_MONS,BENE_SMI_CVRAGE_TOT_MONS,BENE_HMO_CVRAGE_TOT_MONS\n"
)


def periods(patients):
    return [(patient["observation_start"], patient["observation_end"]) for patient in patients]


def test_yearly_files_give_death_and_enrolment(tmp_path):
    write_tables(
        tmp_path,
        people_2008=PEOPLE
        + "stays,19300101,,1,12,12,0\n dies,19300101,,2,12,12,0\n leaves,19300101,,2,12,12,0\n"
        "joins,19430901,,1,4,4,0\n unseen,19300101,,1,12,12,12",
        people_2009=PEOPLE
        + "stays,19300101,,1,12,12,0\n dies,19300101,20090301,2,3,3,0\n leaves,19300101,,2,12,12,12\n"
        "joins,19430901,,1,12,12,0",
        inpatient="""
            DESYNPUF_ID,CLM_FROM_DT,CLM_THRU_DT,NCH_BENE_DSCHRG_DT,ADMTNG_ICD9_DGNS_CD,ICD9_DGNS_CD_1,ICD9_PRCDR_CD_1
            stays,20090102,20090105,20090109,0389,E030,4019
            stays,20090202,20090205,pending,4280,,
        """,
    )
    patients = read(tmp_path)
    assert [(patient["sex"], patient["death"]) for patient in patients[:2]] == [
        ("M", None),
        ("F", "2009-03-01"),
    ]
    assert patients[0]["diagnoses"] == [("2009-01-09", "038.9"), ("2009-01-09", "E030")]
    assert patients[0]["left_out"] == [(None, "428.0")]
    assert periods(patients) == [
        ("2008-01-01", "2009-12-31"),
        ("2008-01-01", "2009-03-31"),
        ("2008-01-01", "2008-12-31"),
        ("2008-09-01", "2009-12-31"),
        ("2008-01-01", "2008-01-01"),
    ]


def test_monthly_indicators_and_withdrawn_claims(tmp_path):
    months = [f"{stem}_IND_{month:02}" for stem in ("MDCR_ENTLMT_BUYIN", "HMO") for month in range(1, 13)]
    write_tables(
        tmp_path,
        mbsf=f"""
            BENE_ID,BENE_BIRTH_DT,SEX_IDENT_CD,BENE_ENROLLMT_REF_YR,{",".join(months)}
            1,01JAN1940,2,2020,{",".join("33C3313333330000000000CC")}
        """,
        carrier="""
            BENE_ID,FINAL_ACTION,CLM_THRU_DT,PRNCPAL_DGNS_CD,PRNCPAL_DGNS_VRSN_CD
            1,F,17JUN2018,I10,0
            1,N,17JUN2019,G309,0
        """,
    )
    assert periods(read(tmp_path)) == [("2020-07-01", "2020-10-31")]
    (spring,) = read(tmp_path, as_of=date(2020, 6, 15))
    assert periods([spring]) == [("2018-06-17", "2020-05-31")]
    assert spring["diagnoses"] == [("2018-06-17", "I10")]
    assert "superseded claim rows left out: 1" in remarks(tmp_path)


def test_a_column_map_adds_enrolment_and_prescriptions(tmp_path):
    folder, options = mapped_claims(body(), tmp_path)
    write_tables(
        folder, cover="M,FROM,TO\n p1,2018-01-01,2019-12-31", fills="M,D,NAME\n p1,2019-01-02,Aricept"
    )
    layout = options["column_map"].read_text().replace("[patients]", "[[patients]]")
    options["column_map"].write_text(f"""{layout}
        [[patients]]
        files = "cover.csv"
        patient_id = "M"
        observation_start = "FROM"
        observation_end = "TO"

        [prescriptions]
        files = "fills.*"
        patient_id = "M"
        date = "D"
        drug = "NAME"
    """)
    (patient,) = read(folder, **options)
    assert periods([patient]) == [("2018-01-01", "2019-12-31")]
    assert patient["drugs"] == [("2019-01-02", "Aricept")]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("codes =", "code =", r"diagnoses\[0\].codes: Field required"),
        ("DX_*", "ICD*", r"claims_1.csv has no column ICD\*"),
        ("BRTH", "BORN", "members.csv has no column BORN"),
        ("claims_*", "bills_*", r"no table in .* matches bills_\*"),
        ("[patients]", "patients", "map.toml is not TOML"),
    ],
)
def test_a_wrong_column_map_names_its_fault(tmp_path, old, new, cause):
    folder, options = mapped_claims(body(), tmp_path)
    options["column_map"].write_text(options["column_map"].read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read(folder, **options)


def test_a_wildcard_passes_over_columns_that_the_map_names_otherwise(tmp_path):
    write_tables(
        tmp_path,
        members="M,SEX,BORN\n p1,F,1940-01-01",
        claims="M,Dx Date,DX1,Dx Status,RX1,Rx Date\n p1,2019-01-02,I10,confirmed,Aricept,2019-01-03",
    )
    claims = 'files = "claims.csv", patient_id = "M"'
    (layout := tmp_path / "map.toml").write_text(f"""
        patients = {{ files = "members.csv", patient_id = "M", sex = "SEX", birth_date = "BORN" }}
        diagnoses = {{ {claims}, date = "DX_DATE", codes = "DX*", status = "DX_STATUS" }}
        prescriptions = {{ {claims}, date = "RX_DATE", drug = "RX*" }}
    """)
    (patient,) = read(tmp_path, column_map=layout)
    assert (patient["diagnoses"], patient["left_out"]) == ([("2019-01-02", "I10")], [])
    assert patient["drugs"] == [("2019-01-03", "Aricept")]
