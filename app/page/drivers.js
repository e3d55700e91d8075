// What in the record moves the risk.

import { divergingBars, legend } from "./charts.js";
import { card, html, table } from "./dom.js";
import { count, crowdFor, number, within } from "./words.js";

const RAISING_SHOWN = 4;
const LOWERING_SHOWN = 2;
const CODES_SHOWN = 3;

export function drivers({ explanation, risk: [risk] }) {
  const { age } = explanation;
  if (!explanation.categories.length && !age) {
    return card("drivers", "What moves the risk", "Nothing in the record has an effect that can be told from chance.");
  }
  const timed = explanation.horizon_years > 0;
  const crowd = crowdFor(risk);
  const figure = (value) => (timed ? `${count(value, crowd)} in ${number(crowd)}` : number(value, 3));

  const shown = [
    ...explanation.categories.filter(({ effect }) => effect > 0).slice(0, RAISING_SHOWN),
    ...explanation.categories.filter(({ effect }) => effect <= 0).slice(0, LOWERING_SHOWN),
  ];
  if (age) {
    const before = shown.findIndex(({ effect }) => effect < age.effect);
    shown.splice(before < 0 ? shown.length : before, 0, { ...age, description: `Age ${age.years}` });
  }
  const detail = ({ count, compared_with }) =>
    compared_with ? `against ${compared_with}` : count === 1 ? "once" : `${number(count)} times`;
  const entries = shown.flatMap((category) => {
    const codes = explanation.codes.filter((code) => code.category === category.category);
    return [category, ...codes.slice(0, CODES_SHOWN)];
  });
  const bars = divergingBars(entries.map(({ effect }) => effect));
  const rows = entries.map((entry, i) => [
    [
      entry.code && html("span.code", entry.code),
      entry.description,
      html("small", detail(entry)),
    ],
    [bars[i], html("span.unseen", entry.effect > 0 ? "raises" : "lowers")],
    figure(entry.probability_without ?? entry.score_without),
  ]);
  const effects = table(["In the record", "Effect", "Without it"], rows);
  entries.forEach((entry, i) => effects.tBodies[0].rows[i].classList.toggle("minor", Boolean(entry.code)));

  const whole = timed ? `the chance ${within(risk.horizon_years)}` : "the score, which is not a chance,";
  return card(
    "drivers",
    "What moves the risk",
    `With the whole record, ${whole} is ${figure(risk.probability ?? risk.score)}.`,
    effects,
    legend({ raises: "Raises the risk", ...(entries.some(({ effect }) => effect < 0) && { lowers: "Lowers it" }) }),
    html("p.footnote", explanation.note),
  );
}
