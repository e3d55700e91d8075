"""Groups, thresholds and comparisons of stored models, on patients whose true risk is known."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, precision_score, recall_score, roc_auc_score

import zcor
from tests import known_hazards
from tests.app.commands.running import invoke
from tests.servers import released_store
from zcor.app.api.ehr.wording import model_words
from zcor.models.store.store import Store

DAY = known_hazards.LAST_DAY
SIZE = 12_000


@pytest.fixture(scope="module")
def people():
    """The clinic `=East` records none of the causes, so its cases are missed. `language` means nothing."""
    people, random = known_hazards.draw(SIZE, seed=4, years=4), np.random.default_rng(0)
    language = np.where(np.arange(SIZE) < 10, "Cornish", random.choice(["en", "es", "<i>fr"], SIZE))
    people.patients = people.patients.with_columns(
        clinic=random.choice(["North", "South", "=East"], SIZE), language=language
    )
    east = people.patients.filter(clinic="=East")["patient_id"].implode()
    unrecorded = pl.col("patient_id").is_in(east) & pl.col("code").is_in(list(known_hazards.CAUSES))
    people.diagnoses = people.diagnoses.filter(~unrecorded)
    return people


@pytest.fixture(scope="module")
def site(people, tmp_path_factory):
    return people.write(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return released_store(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def old(store):
    return zcor.load("default", store=store)


@pytest.fixture(scope="module")
def trained(store, tmp_path_factory):
    """At another site, which records everything."""
    other = known_hazards.draw(SIZE, seed=5, years=6)
    other.patients = other.patients.with_columns(payer=np.resize(["public", "private"], SIZE))
    data = zcor.read(patients=other.patients, diagnoses=other.diagnoses)
    return zcor.train(data, store=store, horizons=[1], max_rows=7_000, by="payer")


@pytest.fixture(scope="module")
def banded(trained, site, store):
    rule = ("--share", 0.2, "--within-ages", "70,80", "--store", store)
    return zcor.load(invoke("models", "threshold", trained.name, site, *rule).stdout.strip(), store=store)


@pytest.fixture(scope="module")
def evaluated(banded, site, store, tmp_path_factory):
    output = tmp_path_factory.mktemp("evaluated")
    options = ("--model", banded.reference, "--by", "clinic, language,Sex,age", "--store", store)
    invoke("evaluate", site, *options, "--output", output, "--predictions", output / "rows.csv")
    report = json.loads((output / "report.json").read_text())
    return report, pl.read_csv(output / "rows.csv"), (output / "report.html").read_text()


def test_a_stored_report_names_its_version_and_the_groups_asked_for(trained):
    results = trained.report.results
    assert f"Evidence for {trained.reference}" in trained.report.html
    assert results["written"] in trained.report.html
    assert [each["group"] for each in results["horizons"][0]["fairness"]["payer"]] == ["private", "public"]
    assert trained.history["version"].to_list() == [trained.version]


def test_a_share_within_ages_flags_that_share_of_each_band_and_changes_nothing_else(
    trained, banded, people, site, store
):
    before, after = (model.score(site, as_of=DAY) for model in (trained, banded))
    changed = ["model", "flagged_1y", "threshold_ratio_1y"]
    assert after.drop(changed).equals(before.drop(changed))
    age = DAY.year - pl.col("birth_date").dt.year()
    shares = (
        after.filter(status="scored")
        .join(people.patients, on="patient_id")
        .group_by("sex", band=(age // 10).clip(6, 8))
        .agg(pl.col("flagged_1y").mean())
    )
    assert shares["flagged_1y"].to_list() == pytest.approx([0.2] * 6, abs=0.005)
    assert zcor.load(trained.name, store=store).version == trained.version
    assert "20% of the patients are above, set for each sex and age band" in banded.report.html
    words = model_words(Store(store).open(banded.reference).manifest)
    assert (words["specificity"], words["share"], words["within_ages"]) == (None, 0.2, [70, 80])


def test_a_version_of_format_1_takes_a_threshold_from_patients_without_outcomes(old, people):
    well = people.diagnoses.filter(pl.col("code") != "G30.9")
    data = zcor.read(patients=people.patients, diagnoses=well, as_of=DAY)
    before, after = (model.score(data) for model in (old, old.with_threshold(data, specificity=0.9)))
    same = pl.exclude("model", "^flagged.*$", "^threshold_ratio.*$")
    assert after.select(same).equals(before.select(same))
    scored = after.filter(status="scored")
    cleared = np.average(~scored["flagged_5y"], weights=1 - scored["probability_5y"])
    assert cleared == pytest.approx(0.9, abs=0.002)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "say how"),
        ({"share": 0.1, "specificity": 0.9}, "not both"),
        ({"share": 5}, "share: .*less than 1"),
        ({"within_ages": [80, 70]}, "must rise"),
        ({"within_ages": "80, 70"}, "must rise"),
        ({"within_ages": ["65-74"]}, "within_ages"),
        ({"share": 0.1, "by": "ward"}, "ward"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(old, site, rule, message):
    with pytest.raises(zcor.InputError, match=message):
        old.with_threshold(site, **rule)


def test_the_planted_gap_is_found_and_no_other(evaluated):
    report, _, page = evaluated
    found = report["horizons"][0]["fairness"]
    gaps = {group["group"]: group["gaps"] for name in ("clinic", "language") for group in found[name]}
    assert [group for group, faults in gaps.items() if "sensitivity" in faults] == ["=East"]
    assert "By language, no gap was found" in page and "Gap for clinic =East" in page
    assert "Cornish" not in page + json.dumps(report) and "<i>" not in page


def test_the_figures_are_scikit_learns_on_the_exported_rows(evaluated):
    report, rows, _ = evaluated
    (found,) = report["horizons"]

    def check(figures, rows, flagged):
        case, weight = rows["outcome"], rows["weight"]
        for name, measure in (("sensitivity", recall_score), ("ppv", precision_score)):
            if figures[name]:
                expected = measure(case, flagged, sample_weight=weight)
                assert figures[name]["value"] == pytest.approx(expected, rel=1e-4)
        assert figures["flagged"]["value"] == pytest.approx(np.average(flagged, weights=weight), rel=1e-4)

    check(found["at_threshold_intervals"], rows, rows["flagged"])
    assert set(rows["by_clinic"]) == {"North", "South", "'=East"}
    for name, groups in found["fairness"].items():
        for group in groups:
            some = rows.filter(pl.col(f"by_{name}").str.strip_prefix("'") == group["group"])
            check(group, some, some["flagged"])
            auc = roc_auc_score(some["outcome"], some["score"], sample_weight=some["weight"])
            assert group["auc"]["value"] == pytest.approx(auc, rel=1e-4)
    ranked = rows.sort("score", descending=True)
    reached = ranked["weight"].cum_sum() / ranked["weight"].sum()
    for top in found["workload"]:
        check(top["figures"], ranked, reached <= top["top"])


def test_the_patients_are_described_beside_those_of_training(evaluated, trained, people):
    report = evaluated[0]
    development, here = report["population"]
    assert development == trained.report.results["population"][0]
    assert here["women"] == pytest.approx((people.patients["sex"] == "F").mean(), abs=0.02)
    assert here["age"][1] == pytest.approx(71, abs=1.5) and here["years_of_record"][1] == pytest.approx(
        2, abs=0.6
    )
    assert here["endings"]["1"]["diagnosed"] == pytest.approx(report["horizons"][0]["incidence"], abs=0.001)
    assert here["endings"]["1"]["lost"] == 0

    # Nobody is screened in their first half-year of record.
    onsets = people.diagnoses.filter(pl.col("code") == "G30.9", pl.col("date") > pl.date(2020, 7, 1))
    women = onsets.join(people.patients.filter(sex="F"), on="patient_id")
    ages = (women["date"] - women["birth_date"]).dt.total_days() / 365.25
    band = next(each["F"] for each in report["onsets"] if each["ages"] == "80–84")
    assert band["diagnoses_rounded_up"] == pytest.approx(ages.is_between(80, 85).sum(), rel=0.2)
    assert band["per_1000_years"] == pytest.approx(
        1000 * band["diagnoses_rounded_up"] / band["years_at_risk"], rel=0.15
    )


def test_two_models_are_compared_on_the_same_rows(trained, banded, old, site, store, evaluated, tmp_path):
    rows, twins = (
        evaluated[1],
        banded.compare(trained, site).metrics.rows_by_key("figure", named=True, unique=True),
    )
    case, weight = rows["outcome"], rows["weight"]
    assert twins["auc"]["a"] == pytest.approx(
        roc_auc_score(case, rows["score"], sample_weight=weight), rel=1e-4
    )
    assert twins["brier"]["b"] == pytest.approx(
        brier_score_loss(case, rows["probability"], sample_weight=weight), rel=1e-4
    )
    assert twins["auc"]["difference_low"] == twins["auc"]["difference_high"] == 0
    assert twins["sensitivity"]["difference_high"] < 0

    result = invoke(
        "models", "compare", trained.name, "default", site, "--store", store, "--output", tmp_path
    )
    (found,) = json.loads((tmp_path / "report.json").read_text())["horizons"]
    assert found["figures"]["brier"]["difference"]["low"] > 0
    assert (
        "probabilities are worse than A's" in result.stderr
        and "B's target (adrd) is not A's" in result.stderr
    )
    assert old.reference in result.stdout
