// What went wrong, in a doctor's words. The service's messages also serve programs, and name their fields.

import { html } from "./dom.js";
import { capitalised } from "./words.js";

const FIELDS = {
  patient_id: "the patient's id",
  birth_date: "the date of birth",
  death_date: "the date of death",
  observation_start: "the start of observation",
  observation_end: "the end of observation",
  admitted_at: "the time of admission",
  as_of: "the date of this screen",
};
const ITEMS = { diagnoses: "diagnosis", prescriptions: "prescription", notes: "note", entry: "entry" };
const FIELD = new RegExp(`\\b(${Object.keys(FIELDS).join("|")})\\b`, "g");
const FIELD_PATH = /\b(?:Bundle\.)?((?:diagnoses|prescriptions|entry)\[\d+\][\w.[\]]*):?/g;
const ABOUT_COLUMNS = /\bcolumns?\b/i; // There, a field's name is the heading to look for.
const COMPLAINTS = [
  [/^Field required$/, "is missing"],
  [/^(Extra inputs are not permitted|Unexpected keyword argument)$/, "is not a field that zcor knows"],
  [/^Input should be a valid date\b.*/, "should be a date written like 2021-01-31"],
  [/^Input should be a valid string$/, "should be text, in quotation marks"],
  [/^Input should be a valid (array|list)$/, "should be a list"],
  [/^(Input|String|List) should/, "should"],
];

/** An error that the user settles by choosing. `answers` are [label, action] pairs. */
export class Question extends Error {
  constructor(message, answers) {
    super(message);
    this.answers = answers;
  }
}

export function errorBox({ message, faults = [], answers }) {
  if (answers) {
    const buttons = answers.map(([label, click]) => html("button", { type: "button", click }, label));
    return html("div.question", { role: "alert" }, html("strong", message), html("p.choices", buttons));
  }
  const lines = faults.length
    ? faults.map(({ pointer, detail }) => `${place(pointer)} ${complaint(detail)}`)
    : [ABOUT_COLUMNS.test(message) ? withoutFlags(message) : plain(message)];
  return html(
    "div.error",
    { role: "alert" },
    html("strong", "That did not work"),
    lines.map((line) => html("p", sentence(line))),
  );
}

/** A notice, or the reason why a record cannot be used. */
export const plain = (message) => sentence(withPlaces(withoutFlags(message)).replace(FIELD, (field) => FIELDS[field]));

/** A file's name at the start keeps its letter case. */
function sentence(text) {
  const trimmed = text.trim() || "the input cannot be used";
  return (/^[^ ]*\.\w|^\S+ \(\d+\)\./.test(trimmed) ? trimmed : capitalised(trimmed)).replace(/[^.?]$/, "$&.");
}

/** "/diagnoses/3/date" is "the date of diagnosis 4". */
function place(pointer) {
  const [first, position, ...rest] = pointer.split(/[/.[\]#]/).filter((part) => part && part !== "resource");
  if (first === undefined) return "the input";
  if (!(first in ITEMS && position)) return FIELDS[first] ?? `“${first}”`;
  const item = `${ITEMS[first]} ${Number(position) + 1}`;
  return rest.length ? `the ${rest.join(" ")} of ${item}` : item;
}

function complaint(detail) {
  const [pattern, words] = COMPLAINTS.find(([pattern]) => pattern.test(detail)) ?? [/^/, "cannot be used: "];
  return detail.replace(pattern, words);
}

const withPlaces = (message) => message.replace(FIELD_PATH, (_, path) => `${place(path)}:`);

/** Advice to give an option, such as `column_map` or as_of="last", is of no use on a page. */
function withoutFlags(message) {
  const option = / (--[a-z]|`[a-z_]+`|[a-z_]+=")/;
  const lastChoice = new RegExp(`, or [^,]*${option.source}.*`);
  const clauses = message.split("; ").map((clause) => clause.replace(lastChoice, ""));
  return clauses.filter((clause, i) => i === 0 || !option.test(` ${clause}`)).join("; ");
}
