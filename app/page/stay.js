// The stay view: the verdict by day, and the notes with what they assert highlighted.

import { json } from "./api.js";
import { card, demoBanner, html, noticeList } from "./dom.js";
import { STAYS } from "./examples.js";
import { readText, View } from "./view.js";
import { capitalised, day, number, plural } from "./words.js";

const ASSERTIONS = {
  present: "present",
  possible: "possible",
  conditional: "conditional",
  absent: "absent",
  hypothetical: "hypothetical",
  not_patient: "someone else",
};

const view = new View("stay");
const controls = view.options.elements;
let stay = null;

view.takeInput(STAYS, load, () => (stay = null));
view.onUpdate(result);
// A named phenotype is decided by the rule. Without one, the model decides its own.
controls.phenotype.addEventListener("input", () => (controls.model.value = ""));

async function load([file], isLatest) {
  const read = await new Response(await readText(file)).json().catch(() => null);
  if (!read) throw new Error("A stay must be JSON, with admitted_at and a list of notes.");
  await view.chooseModel("notes", "The rule");
  if (!isLatest()) return [];
  stay = read;
  controls.phenotype.value = typeof read.phenotype === "string" ? read.phenotype : "";
  if (read.phenotype) controls.model.value = "";
  view.options.hidden = false;
  return result(isLatest);
}

async function result(isLatest) {
  const { notes, admitted_at } = stay;
  const [model, typed] = [view.model(), controls.phenotype.value];
  const phenotype = model ? undefined : typed && typed !== stay.phenotype?.name ? typed : stay.phenotype;
  const answer = await json("v1/notes/phenotype", { ...stay, phenotype }, { model });
  if (!isLatest()) return [];
  controls.phenotype.value = answer.phenotype;
  const facts = [`Admitted ${day(admitted_at)}`, plural(notes.length, "note")];
  return [
    demoBanner(answer.model),
    html("header.subject", html("h2", answer.patient_id ?? "Stay"), html("p", facts.join(" · "))),
    verdicts(answer),
    noticeList(answer.notices.map(({ message }) => message)),
    noteList(notes, answer),
    answer.model && html("p.provenance", `Model ${answer.model.name}, version ${answer.model.version}.`),
  ];
}

function verdicts({ phenotype, days }) {
  const last = days.at(-1);
  if (!last) return null;
  const since = days[days.findLastIndex(({ verdict }) => verdict !== last.verdict) + 1];
  const headline =
    last.verdict === "positive" ? `Positive since day ${since.day}` : `Negative on day ${last.day}`;
  const evidence = html("div.evidence", { "aria-live": "polite" });

  const choose = (chosen) => {
    buttons.forEach((button, i) => (button.ariaPressed = days[i] === chosen));
    evidence.replaceChildren(...passages(chosen));
  };
  const buttons = days.map((entry) =>
    html(
      `button.${entry.verdict}`,
      { click: () => choose(entry) },
      html("small", `Day ${entry.day}`),
      html("strong", capitalised(entry.verdict)),
      html("small", `score ${number(entry.score, 2)}`),
    ),
  );
  choose(last);
  return html(
    "section.card.verdicts",
    html("p.eyebrow", `${capitalised(phenotype)}, according to the notes`),
    html("p.headline", headline),
    html("div.days", { role: "group", "aria-label": "Days" }, buttons),
    evidence,
  );
}

function passages({ day, passages }) {
  const quotes = passages.map(({ day, start, text, term_start, term_end, assertion }) => {
    const term = { start: term_start - start, end: term_end - start, assertion };
    return html("li", html("small", `Day ${day}`), html("span", highlighted(text, [term])));
  });
  const lead = quotes.length
    ? `Behind the verdict on day ${day}`
    : `Nothing in the notes bears on it by day ${day}.`;
  return [html("p.lead", lead), html("ul", quotes)];
}

function noteList(notes, { mentions }) {
  const byNote = Map.groupBy(mentions, ({ note }) => note);
  const articles = notes
    .map((note, place) => ({ ...note, mentions: byNote.get(place) ?? [] }))
    .sort((a, b) => a.time.localeCompare(b.time))
    .map(({ time, type, text, mentions }) =>
      html(
        "article.note",
        html(
          "header",
          html("strong", day(time)),
          html("small", [time.slice(11, 16), type].filter(Boolean).join(" · ")),
        ),
        html("p", highlighted(text, mentions)),
      ),
    );
  return card("notes", "The notes", "Each mention is marked with what the note asserts about it.", articles);
}

/** The service counts code points, where JavaScript's strings count UTF-16 units. */
function highlighted(text, mentions) {
  const characters = [...text];
  const between = (start, end) => characters.slice(start, end).join("");
  const parts = [];
  let done = 0;
  for (const { start, end, assertion } of mentions.toSorted((a, b) => a.start - b.start)) {
    if (start < done) continue;
    const label = assertion && html("small", ASSERTIONS[assertion]);
    parts.push(between(done, start), html(`mark.${assertion ?? "term"}`, between(start, end), label));
    done = end;
  }
  return [...parts, between(done)];
}
