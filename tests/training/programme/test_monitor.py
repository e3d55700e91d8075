import json
import re
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import zcor
from tests.app.commands.running import invoke
from tests.training.programme.clinics import MODEL, clinic, day
from zcor.models.icd.target_files import load_target
from zcor.models.risk.study import Study
from zcor.models.store.store import Store

MONTHS = (1, 11 / 12, 10 / 12)


@pytest.fixture(scope="module")
def sound():
    return clinic(36_000)


@pytest.fixture(scope="module")
def monthly(sound):
    return [sound.scores(years_ago) for years_ago in MONTHS]


@pytest.fixture(scope="module")
def report(sound, monthly):
    return sound.monitor(monthly, by="language,Age,SEX")


def overall(report):
    return report.metrics.filter(kind="overall").row(0, named=True)


def alarms(report):
    return report.metrics.filter(alarm="failed")["name"].to_list()


def test_a_sound_model_passes_though_patients_leave_and_die(report):
    assert (report.verdict, report.failed, report.metrics["alarm"].count()) == ("passed", False, 0)
    assert overall(report)["observed_over_expected_low"] < 1 < overall(report)["observed_over_expected_high"]
    assert report.metrics.filter(kind="period")["name"].to_list() == ["2022-12", "2023-01", "2023-03"]
    one, five = report.results["models"][0]["horizons"]
    assert (one["verdict"], five["verdict"], five["cells"]) == ("passed", "too early", [])
    assert not any(cell["fairness"]["gaps"] for cell in one["cells"] if cell["grouping"])


def test_scoring_every_month_adds_no_certainty(sound, monthly, report):
    once = sound.monitor([monthly[0], monthly[0]])
    figures = [each.metrics.filter(kind="overall").drop("^days_warned.*$") for each in (once, report)]
    assert figures[0].equals(figures[1])


def aalen_johansen(rows):
    free, incidence = 1.0, 0.0
    days, outcome = rows["days"].to_numpy(), rows["outcome"].to_numpy()
    for today in range(1, rows["window_days"][0] + 1):
        at_risk, ending = (days >= today).sum(), outcome[days == today]
        incidence += free * (ending == 1).sum() / at_risk
        free *= 1 - (ending > 0).sum() / at_risk
    return incidence


def test_the_figures_are_those_of_the_exported_rows(report):
    cells = report.predictions.partition_by("kind", "name", as_dict=True)
    compared = 0
    for found in report.metrics.drop_nulls("ppv").iter_rows(named=True):
        rows = cells[found["kind"], found["name"]]
        case, weight, flagged = rows["case"], rows["weight"], rows["flagged"]
        expected = {
            "auc": roc_auc_score(case, rows["score"], sample_weight=weight),
            "sensitivity": recall_score(case, flagged, sample_weight=weight),
            "ppv": precision_score(case, flagged, sample_weight=weight),
            "observed_over_expected": rows["observed"].sum() / rows["expected"].sum(),
            "days_warned": rows["days_warned"].median(),
        }
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4)
        assert found["ppv"] == pytest.approx(aalen_johansen(rows.filter("flagged")), rel=1e-4)
        compared += 1
    assert compared >= 9


def test_where_nobody_leaves_the_expected_are_the_chances():
    staying = clinic(3_000, leaving=0)
    rows = staying.monitor(staying.scores(1)).predictions
    assert np.allclose(rows["expected"], rows["probability"])


def test_a_five_year_chance_is_judged_on_its_first_year(sound):
    scores = sound.scores(1, horizons=[5])
    assert sound.monitor(scores).verdict == "passed"
    doubled = sound.monitor(scores.with_columns(probability_5y=1 - (1 - pl.col("probability_5y")) ** 2))
    assert doubled.failed
    assert "on its first 12 months: failed" in doubled.html


def test_it_fails_when_outcomes_halve_in_one_group_of_a_third():
    halved = clinic(36_000, incidence=(1, 1, 0.5))
    assert alarms(halved.monitor(halved.scores(1), by="language")) == ["Spanish"]


def test_it_fails_when_outcomes_halve_overall_or_in_the_latest_year():
    halved = clinic(24_000, incidence=(0.5, 0.5, 0.5), years=5)
    assert alarms(halved.monitor(halved.scores(1))) == ["All"]
    latest = halved.monitor(halved.scores(5), until=day(1), horizon=5)
    assert alarms(latest) == [f"To {day(1)}"]


def test_it_fails_when_the_scores_no_longer_rank(sound, monthly):
    shuffled = monthly[0].with_columns(pl.col("^.*_[15]y$").shuffle(seed=1))
    [cell] = sound.monitor(shuffled).results["models"][0]["horizons"][0]["cells"]
    assert cell["findings"] == [{"verdict": "failed", "fault": "no_ranking"}]


def test_a_bad_version_is_named_and_can_be_left_behind(sound):
    later = MODEL.replace("2020", "2021")
    bad = sound.scores(2).with_columns(pl.col("^probability_.*$") * 0.4)
    scores = [bad, sound.scores(1).with_columns(model=pl.lit(later))]
    found = alarms(sound.monitor(scores, horizon=1))
    assert MODEL in found
    assert later not in found
    assert sound.monitor(scores, model=later).verdict == "passed"


def test_a_flag_that_misses_one_group_is_a_gap(sound, monthly):
    threshold = pl.when(language="Spanish").then(0.08).otherwise(0.02)
    unfair = sound.monitor(monthly[0].with_columns(flagged_1y=pl.col("score_1y") > threshold), by="language")
    cells = unfair.results["models"][0]["horizons"][0]["cells"]
    assert [cell["name"] for cell in cells[1:] if cell["fairness"]["gaps"] == ["sensitivity"]] == ["Spanish"]


def test_it_is_too_early_with_little_time_or_few_patients(sound, monthly):
    assert sound.monitor(monthly, until=day(1) + timedelta(60)).verdict == "too early"
    assert sound.monitor(sound.scores(0)).verdict == "too early"
    few = sound.monitor(monthly[0].head(300), by="language")
    assert few.verdict == "too early"
    assert few.metrics.select("observed_rounded_up", "observed_over_expected", "auc").count().row(0) == (
        0,
        0,
        0,
    )


def test_a_withheld_count_cannot_be_had_by_subtraction(sound, monthly):
    small = pl.when(pl.int_range(pl.len()) < 300).then(pl.lit("Welsh")).otherwise("language")
    groups = sound.monitor(monthly[0].with_columns(language=small), by="language").metrics.filter(
        kind="group"
    )
    assert groups.filter(pl.col("observed_over_expected").is_null())["name"].to_list() == ["Arabic", "Welsh"]


def test_patients_who_cannot_be_followed_are_counted(sound, monthly, caplog):
    strangers = monthly[0].head(5_000).with_columns(pl.col("patient_id") + "-gone")
    ill = sound.diagnoses.filter(pl.col("date") < day(1), code="G30.9").head(3)["patient_id"]
    found = sound.monitor([monthly[0], strangers, monthly[0].head(3).with_columns(ill)])
    assert re.search("5,000 missing from the outcomes; [34] already diagnosed", caplog.text)
    left_out = found.results["models"][0]["left_out_rounded_up"]
    assert (found.verdict, left_out["missing"], left_out["diagnosed_before"]) == ("in doubt", 5_000, None)
    with pytest.raises(zcor.InputError, match="none of the 5,000 scored patients"):
        sound.monitor(strangers)


def test_each_model_is_judged_by_the_outcome_that_it_learnt(tmp_path):
    site = clinic(3_000)
    scores, onsets, exclude = site.scores(1, horizons=[1]), tmp_path / "onsets.csv", tmp_path / "exclude.csv"
    coded = site.diagnoses.filter(pl.col("date") > day(1), code="G30.9").join(scores, "patient_id", "semi")
    staying = site.patients.filter(pl.col("observation_end") > day(0.2)).join(scores, "patient_id", "semi")
    registry = staying.join(coded, "patient_id", "anti").head(60).select("patient_id", onset_date=day(0.5))
    registry.write_csv(onsets)
    registry.head(20).write_csv(exclude)
    issued = []
    for name in ("codes", "registry"):
        study = Study(target=load_target("dementia"), onset_table=name == "registry")
        details = {"study": study.model_dump(mode="json"), "excluded_list": study.onset_table}
        stored = Store(tmp_path).save(name, "risk", demo=True, details=details, files={})
        issued.append(scores.with_columns(model=pl.lit(stored.reference)))

    def diagnosed(report, name):
        rows = report.predictions.filter("observed", pl.col("model").str.starts_with(name))
        return set(rows["patient_id"])

    with zcor.read(patients=site.patients, diagnoses=site.diagnoses) as outcomes:
        monitor = partial(zcor.monitor, issued, outcomes=outcomes, store=tmp_path)
        report, by_codes = monitor(onsets=onsets, exclude=exclude), monitor(onsets="codes")
        with pytest.raises(zcor.InputError, match=r"registry@.* learnt from a table of onsets"):
            monitor()
        with pytest.raises(zcor.ModelNotFoundError, match="stands in for only one model"):
            monitor(store=tmp_path / "empty", target="dementia")
        registry.with_columns(pl.col("patient_id") + "x").write_csv(onsets)
        with pytest.raises(zcor.InputError, match="only 0 of the 60 patients"):
            monitor(onsets=onsets)
    assert diagnosed(report, "registry") == set(registry["patient_id"][20:])
    assert diagnosed(report, "codes") == diagnosed(by_codes, "registry") == set(coded["patient_id"])
    assert [each["left_out_rounded_up"]["listed"] for each in report.results["models"]] == [20, 20]
    for caution in ("not the outcome that the model learnt", "use --exclude"):
        assert (caution in report.html, caution in by_codes.html) == (False, True)


def test_drift_in_scores_and_codes(sound, monthly, report):
    assert report.results["codes"]["moved"] == []
    assert max(each["against_first"] for each in report.results["models"][0]["scores"]) < 0.01
    recoded = pl.when(pl.col("date") > day(1), code="E11.9").then(pl.lit("XX000")).otherwise("code")
    changed = sound._replace(diagnoses=sound.diagnoses.with_columns(code=recoded))
    found = changed.monitor([monthly[0], monthly[2].with_columns(pl.col("probability_1y") / 3)])
    [moved] = found.results["codes"]["moved"]
    assert ("iabetes" in moved["category"], moved["latest"]) == (True, 0)
    unreadable = [each["unreadable"] for each in found.results["codes"]["stretches"]]
    assert unreadable[0] == 0 < 0.02 < unreadable[-1]
    assert "shifted since the first period, in 2023-03" in found.html


def test_the_command_exits_1_and_its_report_can_be_shared(sound, monthly, tmp_path):
    text = "<script>alert(1)</script> $x$"
    label = pl.when(pl.int_range(pl.len()) < 5).then(pl.lit("Rare")).otherwise(pl.lit(text))
    (tmp_path / "now").mkdir()
    sound.patients.with_columns(site=label).write_parquet(tmp_path / "now/patients.parquet")
    sound.diagnoses.write_parquet(tmp_path / "now/diagnoses.parquet")
    monthly[0].with_columns(pl.col("^probability.*$") / 2).write_csv(tmp_path / "scores.csv")
    command = [
        "monitor",
        tmp_path / "scores.csv",
        "--outcomes",
        tmp_path / "now",
        "--output",
        tmp_path / "out",
    ]
    with pytest.raises(zcor.ModelNotFoundError, match="`target`"):
        invoke(*command, "--store", tmp_path)
    done = invoke(*command, "--target", "dementia", "--by", "site", "--predictions", tmp_path / "rows.csv")
    assert (done.exit_code, done.stdout) == (1, "failed\n")
    page, results = ((tmp_path / "out" / name).read_text() for name in ("report.html", "report.json"))
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert not re.search(r"Rare|k[0-9]-[0-9]", re.sub('src="[^"]*"', "", page) + results)
    assert all(int(each) % 10 == 0 for each in re.findall(r'rounded_up": ([0-9]+)', results))
    assert json.loads(results)["simulated"]
    assert set(pl.read_csv(tmp_path / "rows.csv")["name"]) == {"All", text}
