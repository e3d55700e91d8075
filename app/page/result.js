// One model's result for one patient. A `screening` is `{answer, model, timeline, points}`.

import { html, noticeList } from "./dom.js";
import { drivers } from "./drivers.js";
import { plain } from "./errors.js";
import { byHorizon, overTime } from "./outlook.js";
import { defects, predictability } from "./patterns.js";
import { summary, withheld } from "./summary.js";
import { timeline } from "./timeline.js";
import { age, day, PEOPLE, plural } from "./words.js";

export function patientLine({ patient_id, sex, birth_date, as_of, categories }, label) {
  const { name, record_number } = label ?? {};
  const diagnoses = categories
    .flatMap(({ codes }) => codes)
    .reduce((sum, { dates }) => sum + dates.length, 0);
  const facts = [
    record_number ? `Record number ${record_number}` : name && `Id ${patient_id}`,
    `${PEOPLE[sex]?.[0] ?? "Person"} aged ${age(birth_date, as_of)}`,
    `born ${day(birth_date)}`,
    plural(diagnoses, "diagnosis", "diagnoses"),
    `as of ${day(as_of)}`,
  ];
  return html("header.subject", html("h2", name ?? patient_id), html("p", facts.filter(Boolean).join(" · ")));
}

/** The risk or its absence, with all that qualifies it: another day, what was not read, and the model. */
export function headline(screening, remarks = [], otherDay = null) {
  const { status, notices, model } = screening.answer;
  const unread = [...notices.filter(({ code }) => code !== status).map(({ message }) => message), ...remarks];
  const caveats = noticeList(unread.map(plain));
  const scored = status === "scored";
  return html(
    `section.card.${scored ? "summary" : "withheld"}`,
    otherDay,
    (scored ? summary : withheld)(screening, caveats),
    html("p.provenance", `Model ${model.name}, version ${model.version}`),
  );
}

export function details({ answer, timeline: history, points }) {
  const scored = answer.status === "scored";
  return [
    scored && html("div.pair", byHorizon(answer), overTime(points)),
    scored && drivers(answer),
    timeline(history, answer),
    html("div.pair", scored && defects(answer, history), predictability(answer)),
  ];
}
