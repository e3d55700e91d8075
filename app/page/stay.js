// The stay view: the verdict by day, and the notes with what they assert highlighted.

import { json } from "./api.js";
import { card, demoBanner, html, noticeList } from "./dom.js";
import { Question } from "./errors.js";
import { STAYS } from "./examples.js";
import { readText } from "./files.js";
import { AmbiguousDates, dateOfDay, readNotes } from "./stay-text.js";
import { View } from "./view.js";
import { capitalised, day, number, plural } from "./words.js";

// The Model box's entries that are no model. A model's value is NAME@VERSION.
const RULES = { "": "Rule: recent evidence", assertion_majority: "Rule: assertion majority" };
const LEFT_OUT = {
  after_as_of: "Left out: later than the time asked about",
  before_admission: "Left out: before admission",
};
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
let dated = true;
let answered = "";

view.takeInput(STAYS, load, () => (stay = null));
controls.model.addEventListener("change", () => {
  // A model knows its own phenotype. A rule goes on with the one in the box.
  if (controls.model.value in RULES) return;
  stay.phenotype = undefined;
  controls.phenotype.value = answered = "";
});
view.onUpdate(result);

async function load(files, isLatest, order) {
  const texts = await Promise.all(files.map(readText));
  let read;
  try {
    read = /^\s*\{\s*"/.test(texts[0]) ? readJson(texts) : readNotes(texts, order);
  } catch (error) {
    if (!(error instanceof AmbiguousDates)) throw error;
    const choose = (order) => () => view.show((isLatest) => load(files, isLatest, order));
    throw new Question("In these dates, which comes first?", [
      ["The day", choose("dmy")],
      ["The month", choose("mdy")],
    ]);
  }
  await view.chooseModel("notes", RULES[""]);
  if (!isLatest()) return [];
  ({ stay, dated } = read);
  controls.model.add(new Option(RULES.assertion_majority, "assertion_majority"));
  controls.model.closest("label").hidden = view.options.hidden = false;
  if (stay.rule) controls.model.value = stay.rule in RULES ? stay.rule : "";
  controls.phenotype.value = answered = stay.phenotype?.name ?? stay.phenotype ?? "";
  return result(isLatest);
}

function readJson([text, ...others]) {
  if (others.length) throw new Error("Open one JSON stay at a time.");
  try {
    return { stay: JSON.parse(text), dated: true };
  } catch {
    throw new Error("This starts like JSON, but is not complete or not valid.");
  }
}

/** Only a rule can decide a phenotype that is named, so naming one moves the Model box to a rule. */
async function result(isLatest) {
  const typed = controls.phenotype.value.trim();
  if (typed !== answered) stay.phenotype = (answered = typed) || undefined;
  if (stay.phenotype && !(controls.model.value in RULES)) controls.model.value = "";
  const choice = view.model();
  const [rule, model] = choice in RULES ? [choice || "recent_evidence"] : [undefined, choice];
  if (rule && typed) stay.phenotype ??= typed;
  const answer = await json("v1/notes/phenotype", { ...stay, rule }, { model }).catch(queried);
  if (!isLatest()) return [];
  controls.phenotype.value = answered = answer.phenotype;
  const facts = [dated && `Admitted ${day(stay.admitted_at)}`, plural(stay.notes.length, "note")];
  return [
    demoBanner(answer.model),
    html("header.subject", html("h2", answer.patient_id ?? "Stay"), html("p", facts.filter(Boolean).join(" · "))),
    verdicts(answer),
    noticeList(answer.notices.filter(({ code }) => !/^notes_/.test(code)).map(({ message }) => message.replaceAll("`", ""))),
    noteList(stay.notes, answer),
    answer.model && html("p.provenance", `Model ${answer.model.name}, version ${answer.model.version}.`),
  ];
}

/** The service refuses a phenotype that it has never heard of and that no note mentions. */
function queried(error) {
  if (!error.message.includes("in no vocabulary")) throw error;
  const name = controls.phenotype.value.trim();
  const ask = (phenotype) => () => {
    stay.phenotype = phenotype;
    controls.phenotype.value = answered = phenotype.name;
    view.show(result);
  };
  const near = error.message.match(/"(.+)"/)?.[1];
  throw new Question(`“${name}” is in no vocabulary and in none of these notes. Is it spelt right?`, [
    ...(near ? [[`I meant ${near}`, ask({ name: near })]] : []),
    ["Keep my spelling", ask({ name, terms: [name] })],
  ]);
}

const dayName = (number) => [`Day ${number}`, dated && day(dateOfDay(stay.admitted_at, number))].filter(Boolean);
const inWords = (number) => dayName(number).join(", ").replace("Day", "day");

function verdicts({ phenotype, days }) {
  const last = days.at(-1);
  if (!last) return null;
  const since = days[days.findLastIndex(({ verdict }) => verdict !== last.verdict) + 1];
  const headline =
    last.verdict === "positive" ? `Positive since ${inWords(since.day)}` : `Negative on ${inWords(last.day)}`;
  const evidence = html("div.evidence", { "aria-live": "polite" });

  const choose = (chosen) => {
    buttons.forEach((button, i) => (button.ariaPressed = days[i] === chosen));
    evidence.replaceChildren(...passages(chosen));
  };
  const buttons = days.map((entry) =>
    html(
      `button.${entry.verdict}`,
      { click: () => choose(entry) },
      dayName(entry.day).map((name) => html("small", name)),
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
  const quotes = passages.map(({ day, start, text, term_start, term_end, ...marks }) => {
    const term = { ...marks, start: term_start - start, end: term_end - start };
    return html("li", html("small", `Day ${day}`), html("span", highlighted(text, [term])));
  });
  const lead = quotes.length
    ? `Behind the verdict on day ${day}`
    : `Nothing in the notes bears on it by day ${day}.`;
  return [html("p.lead", lead), html("ul", quotes)];
}

function noteList(notes, { mentions, notes: readings }) {
  const byNote = Map.groupBy(mentions, ({ note }) => note);
  const articles = readings.map(({ note, day: number, left_out }) => {
    const { time, type, text } = notes[note];
    const [, clock, zone] = time.match(/[T ](\d\d:\d\d)[:.\d]*(.*)/) ?? [];
    const facts = [dated && !left_out && `Day ${number}`, clock && `${clock} ${zone}`.trim(), type];
    return html(
      left_out ? "article.note.left-out" : "article.note",
      html(
        "header",
        html("strong", dated ? day(time) : `Day ${number}`),
        html("small", facts.filter(Boolean).join(" · ")),
        left_out && html("span.chip", LEFT_OUT[left_out]),
      ),
      html("p", highlighted(text, byNote.get(note) ?? [])),
    );
  });
  return card("notes", "The notes", "Each mention is marked with what the note asserts about it.", articles);
}

/** A mention has an assertion, and a model's n-gram a weight. */
function labelOf({ assertion, temporality, weight }) {
  if (!assertion) return weight > 0 ? ["for", "↑ for"] : ["against", "↓ against"];
  if (temporality !== "historical" || assertion === "not_patient") return [assertion, ASSERTIONS[assertion]];
  return ["past", assertion === "present" ? "in the past" : `${ASSERTIONS[assertion]}, in the past`];
}

/** The service counts code points, where JavaScript's strings count UTF-16 units. */
function highlighted(text, mentions) {
  const characters = [...text];
  const between = (start, end) => characters.slice(start, end).join("");
  const parts = [];
  let done = 0;
  for (const { start, end, ...marks } of mentions.toSorted((a, b) => a.start - b.start)) {
    if (start < done) continue;
    const [style, label] = labelOf(marks);
    parts.push(between(done, start), html(`mark.${style}`, between(start, end), html("small", label)));
    done = end;
  }
  return [...parts, between(done)];
}
