"""The study's page, written from its published results so that the two cannot differ."""

from collections.abc import Callable
from functools import partial

from zcor.training.predictability import figures
from zcor.training.predictability.corpus import FOLDS
from zcor.training.predictability.figures import TITLES, Results
from zcor.training.predictability.settings import MAX_VISIT_CODES, MIN_HISTORY_CODES
from zcor.training.predictability.validation import TRUSTED_RATIO
from zcor.training.reports.document import Block, Notice, Section, Table, Tile, Tiles, render
from zcor.training.reports.numbers import MISSING, count, decimal, percent

PREDICTORS = {"mixed": "Mixed model", "commonest": "The patient's commonest codes"}
_ONE_PATIENT = (
    "One patient's network of transitions (the paper's Fig. 2) is that patient's record, so this report "
    "holds none. The option --patient ID draws it in patient.html, which is not for sharing."
)


def report(results: Results) -> str:
    levels = results["levels"]
    sections = [
        Section("Summary", _summary(results)),
        Section("The records", [_flow(results), figures.descriptive(results["descriptive"]), _ONE_PATIENT]),
        Section("Each patient on their own", _patients(levels)),
        Section("The population's n-grams", _ngrams(results)),
        Section("Predicting the next diagnosis", _prediction(levels)),
        Section("How far the estimates can be trusted", _trust(levels)),
    ]
    subtitle = f"{count(results['flow']['patients']['read'])} patients, to {results['data']['last_date']}"
    return render("Predictability of diagnoses", subtitle, sections, simulated=results["simulated"])


def _interval(estimate: Results | None, write: Callable[[float], str] = decimal) -> str:
    if estimate is None or estimate["mean"] is None:
        return MISSING
    return f"{write(estimate['mean'])} ({write(estimate['low'])} to {write(estimate['high'])})"


def _p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else decimal(value)


def _summary(results: Results) -> list[Block]:
    found, sample = results["levels"]["cat3"], results["sample"]
    bounds, mixed = found["predictability"], found["predictors"]["mixed"]
    baseline = found["predictors"]["commonest"]
    tiles = [
        Tile(
            "Mean bound on predictability",
            percent(bounds["correlated"]["mean"]),
            f"{percent(bounds['shuffled']['mean'])} with visits shuffled",
        ),
        *(
            Tile(
                label, percent(mixed[top]["mean"]), f"{percent(baseline[top]['mean'])} by the commonest codes"
            )
            for label, top in (("Next diagnosis predicted", "top_1"), ("Among the top five", "top_5"))
        ),
    ]
    blocks: list[Block] = [
        "How well can a patient's next diagnosis be told from those before it? This is the study of Dahlem, "
        "Maniloff and Ratti (2015) on these records. The headline figures are for three-digit ICD-9 "
        "categories (cat3), and accuracy is that of the mixed model on held-out patients. "
        "All intervals are 95%.",
        Tiles(tiles),
    ]
    if not sample["complete"]:
        blocks.append(
            Notice(
                f"The n-grams and predictions use a random sample of {count(sample['patients'])} patients "
                f"with {count(sample['diagnoses'])} diagnoses, which --max-codes limits. "
                "The sections before them use every patient."
            )
        )
    return blocks


def _flow(results: Results) -> Table:
    patients, visits, diagnoses, not_read = results["flow"].values()
    rows = [
        ["Read", count(patients["read"]), count(visits["read"]), count(diagnoses["read"])],
        ["Invalid records", count(patients["invalid"]), "", ""],
        ["No usable diagnosis", count(patients["no_diagnoses"]), "", ""],
    ]
    if results["settings"]["paper_filters"]:
        rows += [
            [
                f"Visits of over {MAX_VISIT_CODES} codes",
                "",
                count(visits["large"]),
                count(diagnoses["in_large_visits"]),
            ],
            [
                f"Then histories of under {MIN_HISTORY_CODES} codes",
                count(patients["too_short"]),
                "",
                count(diagnoses["in_short_histories"]),
            ],
        ]
    rows.append(["Included", count(patients["included"]), "", count(diagnoses["included"])])
    caption = (
        f"Not read: diagnoses with no date or no ICD code ({count(not_read['unusable'])}), and those after "
        f"as_of or in an invalid record ({count(not_read['after_as_of'])})."
    )
    return Table(["", "Patients", "Visits", "Diagnoses"], rows, caption)


def _patients(levels: Results) -> list[Block]:
    def means(kind: str, name: str) -> list[str]:
        return [decimal(found[kind][name]["mean"]) for found in levels.values()]

    entropies = ("random", "uncorrelated", "correlated")
    rows = [
        *([f"{name.capitalize()} entropy, bits", *means("entropy", name)] for name in entropies),
        *(
            [f"{name.capitalize()} bound", *means("predictability", name)]
            for name in (*entropies, "shuffled")
        ),
        ["Gain over shuffled", *(_interval(found["predictability"]["gain"]) for found in levels.values())],
    ]
    return [
        "The random entropy counts a history's distinct codes, the uncorrelated one their frequencies too, "
        "and the correlated one their order. Fano's inequality turns each into a bound on predictability.",
        Notice(
            "On histories of real length the correlated bound is high even for random codes. Only its gain "
            "over the same visits in shuffled order is evidence of order."
        ),
        Table(["Mean over patients", *TITLES.values()], rows),
        figures.distributions(levels),
    ]


def _ngrams(results: Results) -> list[Block]:
    settings, rows = results["settings"], []
    for level, found in results["levels"].items():
        for ngram in found["ngrams"]:
            real, controls = ngram["real"], (ngram["shuffled_within"], ngram["shuffled_across"])
            rows.append(
                [
                    level,
                    str(ngram["order"]),
                    _interval(real["cross_entropy"], partial(decimal, places=2)),
                    _interval(real["perplexity"], partial(decimal, places=1)),
                    _interval(real["predictability"], partial(decimal, places=2)),
                    *(
                        cell
                        for each in controls
                        for cell in (decimal(each["excess"]), _p_value(each["p_value"]))
                    ),
                ]
            )
    columns = [
        "Level",
        "Order",
        "Cross-entropy, bits",
        "Perplexity",
        "Predictability",
        "Within",
        "p",
        "Across",
        "p",
    ]
    smoothing = (
        f"additive (δ = {settings['delta']:g})" if settings["smoothing"] == "additive" else "Witten-Bell"
    )
    caption = (
        "Within and Across: the extra bits a token that the same model needs once the held-out histories are "
        "shuffled, with the one-sided p-value, uncorrected for the number of tests."
    )
    return [
        f"Models with {smoothing} smoothing, in {FOLDS}-fold cross-validation over patients. The end of a "
        "history is one of the tokens. Cross-entropy overstates entropy, so the predictability derived from "
        "it is an estimate and no strict bound.",
        figures.ngrams(results["levels"]),
        Table(columns, rows, caption, labels=2),
    ]


def _prediction(levels: Results) -> list[Block]:
    rows = []
    for level, found in levels.items():
        predictors = found["predictors"]
        plain = [name for name in predictors if name not in PREDICTORS]
        lowest_entropy = min(plain, key=lambda name: predictors[name]["cross_entropy"]["mean"])
        most_accurate = max(plain, key=lambda name: predictors[name]["top_5"]["mean"])
        for name in dict.fromkeys(("mixed", lowest_entropy, most_accurate, "commonest")):
            each = predictors[name]
            rows.append(
                [
                    level,
                    PREDICTORS.get(name, f"Plain {name}"),
                    _interval(each["top_5"], percent),
                    _interval(each["top_1"], percent),
                    percent(each.get("predictability", {}).get("mean")),
                    _interval(each.get("cross_entropy"), partial(decimal, places=2)),
                ]
            )
    columns = ["Level", "Predictor", "Top 5", "Top 1", "Limit on top 1", "Cross-entropy, bits"]
    caption = (
        "The plain n-grams shown are the best by cross-entropy and by top 5; the JSON has every order. "
        "The limit is Fano's, estimated from that cross-entropy."
    )
    return [
        "Patients repeat their own codes, so the mixed model joins the n-grams to the patient's own history. "
        "Each held-out diagnosis is predicted from those before it, including any earlier in the same visit. "
        "The end of a history is not predicted, so these cross-entropies differ from those above.",
        Table(columns, rows, caption, labels=2),
    ]


def _trust(levels: Results) -> list[Block]:
    rows = [
        [TITLES[level], *(_bias(ngram["bias"]) for ngram in found["ngrams"])]
        for level, found in levels.items()
    ]
    caption = f"* Not to be trusted: there are fewer than {TRUSTED_RATIO} tokens for each distinct n-gram."
    return [
        "Counting n-grams in a finite sample understates their entropy, by about the Miller-Madow bias. An "
        "estimate has settled if more patients hardly lower it and its n-grams hardly move between folds.",
        Table(["Bias, bits", *(f"Order {order}" for order in figures.ORDERS)], rows, caption),
        figures.bias(levels),
        figures.convergence(levels["cat4"]),
        figures.stability(levels),
    ]


def _bias(bias: Results) -> str:
    return decimal(bias["bits"], 4) + ("" if bias["trusted"] else "*")
