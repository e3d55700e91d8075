// The first ten seconds: how high, why, and whether it is rising.

import { crowdOfDots } from "./charts.js";
import { html } from "./dom.js";
import { plain } from "./errors.js";
import { age, capitalised, count, crowdFor, frequency, number, PEOPLE, WITHHELD, within, years } from "./words.js";

const POINTS_IN_A_YEAR = 4;
const NOTABLE_CHANGE = 1.25; // A year of age alone adds less than this.
const REASONS_SHOWN = 4;

export function withheld({ answer: { status, notices }, model }, caveats) {
  return [
    html("p.eyebrow", `${capitalised(model.outcome)}: not scored`),
    html("p.headline", WITHHELD[status]),
    notices.filter(({ code }) => code === status).map(({ message }) => html("p", plain(message))),
    status === "insufficient_history" && html("p.lead", "This does not mean that the risk is low."),
    caveats,
  ];
}

export function summary({ answer, model, timeline: { sex, birth_date, as_of }, points }, caveats) {
  const risk = answer.risk.find((entry) => entry.horizon_years > 0) ?? answer.risk[0];
  const people = PEOPLE[sex][1];
  const reasons = answer.explanation.reasons.slice(0, REASONS_SHOWN);
  const why = reasons.length > 0 && fact("Raised by", reasons.join(" · "));
  const line = fact("Threshold", threshold(model, people));
  const lead = (eyebrow, ...headline) => [
    html("p.eyebrow", eyebrow, answer.model.demo && html("span.chip.demo", "Demo figures")),
    html("p.headline", headline),
    flags(answer.risk),
    caveats,
  ];

  if (risk.probability === undefined) {
    const standing = `Percentile ${Math.min(Math.floor(risk.percentile), 99)} among ${people}`;
    const likeness = `Likeness to people about to be diagnosed with ${model.outcome}`;
    return html("div.figures", lead(likeness, standing), html("dl", why, line));
  }
  const crowd = crowdFor(risk);
  const peers = `${people} aged ${age(birth_date, as_of)}`;
  const [low, high] = risk.probability_interval;
  const dots = (probability, kind, title) =>
    html(
      "figure",
      crowdOfDots(probability, crowd, kind),
      html("figcaption", html("strong", capitalised(frequency(probability, crowd))), title),
    );
  return [
    html(
      "div.figures",
      lead(
        `Chance of a first diagnosis of ${model.outcome}`,
        capitalised(frequency(risk.probability, crowd)),
        " ",
        html("span", within(risk.horizon_years)),
      ),
      html(
        "dl",
        why,
        fact("Compared", `${capitalised(frequency(risk.reference_probability, crowd))} among all ${peers}`),
        trend(risk, points, crowd),
        fact("Precision", `${count(low, crowd)} to ${count(high, crowd)} in ${number(crowd)} (95% interval)`),
        line,
      ),
    ),
    html(
      "div.crowds",
      dots(risk.probability, "patient", "with a record like this"),
      dots(risk.reference_probability, "reference", `of all ${peers}`),
    ),
  ];
}

function threshold({ specificity, share, within_ages, outcome }, people) {
  const above = (part) => `${Number((100 * part).toPrecision(3))} in 100 ${people}`;
  const ages = within_ages.length > 0 ? "within each age band" : "all ages together";
  let setting = `Set where missed cases and false alarms were best balanced, ${ages}.`;
  if (share) setting = `Set so that ${above(share)} are above it, ${ages}.`;
  if (specificity) {
    setting = `Set so that ${above(1 - specificity)} who do not go on to a diagnosis are above it, ${ages}.`;
  }
  return `${setting} Being above it is a reason to look closer, and being below it does not rule out ${outcome}.`;
}

/** Every horizon is named where they disagree, so that a calm first year cannot hide a later flag. */
function flags(risks) {
  const chips = [...Map.groupBy(risks, ({ flagged }) => flagged)].map(([flagged, some]) => {
    const when = some.length < risks.length ? ` at ${years(some.map((risk) => risk.horizon_years))}` : "";
    const text = `${flagged ? "Above" : "Below"} the screening threshold${when}`;
    return html(flagged ? "span.chip.raised" : "span.chip.calm", text);
  });
  return html("p.flags", chips);
}

function fact(term, text) {
  return html("div", html("dt", term), html("dd", text));
}

function trend({ horizon_years, probability }, points, crowd) {
  const before = points
    .at(-1 - POINTS_IN_A_YEAR)
    ?.risk.find((entry) => entry.horizon_years === horizon_years);
  if (!before) return null;
  const [then, ratio] = [frequency(before.probability, crowd), probability / before.probability];
  if (then === frequency(probability, crowd) || Math.max(ratio, 1 / ratio) < NOTABLE_CHANGE) {
    return fact("Trend", "Little changed from a year ago");
  }
  return fact("Trend", [html("strong", ratio > 1 ? "Rising" : "Falling"), `, from ${then} a year ago`]);
}
