// The risk view: from files to one patient's result.

import { json } from "./api.js";
import { demoBanner, html } from "./dom.js";
import { plain, Question } from "./errors.js";
import { PATIENTS } from "./examples.js";
import { readRecords } from "./records.js";
import { details, headline, patientLine } from "./result.js";
import { offer, View } from "./view.js";
import { crowdFor, day, frequency, plural, today, WITHHELD, within } from "./words.js";

const DATE_ORDERS = {
  dmy: "Day first: 03/04/2020 is 3 April",
  mdy: "Month first: 03/04/2020 is 4 March",
  ymd: "Year first: 20/04/03 is 3 April 2020",
};

const view = new View("risk");
const controls = view.options.elements;
const source = view.root.querySelector(".source");
let records = null;
let typedDate = null; // Once the user has set a date, it holds for every patient of the file. "" is today.

view.takeInput(PATIENTS, load, forget);
view.onUpdate(result);
controls.as_of.addEventListener("input", () => (typedDate = controls.as_of.value));

function forget() {
  records = typedDate = null;
  offer(controls.patient, []);
  controls.as_of.value = "";
  source.replaceChildren();
  source.hidden = true;
}

async function load(files, isLatest, dateOrder) {
  const read = await readRecords(files, dateOrder).catch((error) => {
    const orders = error.faults?.filter(({ pointer }) => pointer === "/date_order") ?? [];
    if (!orders.length) throw error;
    const answer = ({ detail: order }) => [DATE_ORDERS[order], () => view.show((now) => load(files, now, order))];
    throw new Question("The dates could be read in more than one way. How are they written?", orders.map(answer));
  });
  await view.chooseModel("risk");
  if (!isLatest()) return [];
  records = read;
  offer(controls.patient, read.patients.map((patient, place) => [listed(patient), place]));
  if (read.patients.length > 1) describeFile(read);
  view.options.hidden = false;
  return result(isLatest);
}

function listed({ patient_id, label, record }) {
  const born = record ? `born ${day(record.birth_date)}` : "cannot be scored";
  return [label?.name, label?.record_number ?? patient_id, born].filter(Boolean).join(" · ");
}

/** What concerns a file of several patients stands apart from any one result, and is not printed. */
function describeFile({ patients, remarks }) {
  const unusable = patients.filter(({ record }) => !record).length;
  const faults = unusable > 0 && ` ${unusable} cannot be scored: pick one to see why.`;
  source.replaceChildren(
    html("p", html("strong", `This file holds ${plural(patients.length, "patient")}.`), faults),
    ...remarks.map((remark) => html("p", plain(remark))),
  );
  source.hidden = false;
}

async function result(isLatest) {
  const { patients, remarks } = records;
  const patient = patients[controls.patient.value];
  if (!patient.record) throw new Error(`The record of ${patient.patient_id} cannot be used. ${plain(patient.reason)}`);
  if (controls.as_of.validity.badInput) throw new Error("Finish the date under “As of”, or clear it for today.");
  const given = { ...patient.record, as_of: (typedDate ?? patient.record.as_of) || undefined };
  const answer = await json("v1/score", given, { model: view.model(), explain: "true" });

  // The date is pinned, so that midnight cannot fall between the calls.
  const [record, reference] = [{ ...given, as_of: answer.as_of }, `${answer.model.name}@${answer.model.version}`];
  const [{ points }, timeline, otherDay] = await Promise.all([
    ...["v1/trajectory", "v1/timeline"].map((path) => json(path, record, { model: reference })),
    given.as_of && given.as_of !== today() && notToday(record, reference),
  ]);
  if (!isLatest()) return [];
  controls.as_of.value = answer.as_of;

  const model = view.models.find(({ name, version }) => `${name}@${version}` === reference);
  const screening = { answer, model, timeline, points };
  const unread =
    patients.length === 1 ? remarks : remarks.slice(0, 1).map(() => "Reading the file left remarks, which may concern this patient");
  return [
    demoBanner(answer.model),
    patientLine(timeline, patient.label),
    headline(screening, unread, otherDay),
    ...details(screening),
  ];
}

/** The label on a result for another day, with what the record holds after it. */
async function notToday(record, model) {
  const click = () => {
    typedDate = "";
    view.show(result);
  };
  const label = (title, facts) =>
    html(
      "div.other-day",
      html("p", html("strong", title), facts.map((fact) => fact && ` ${fact}`)),
      html("button", { type: "button", click }, "Show today"),
    );
  const { as_of, death_date, diagnoses } = record;
  if (as_of > today()) return label(`${day(as_of)} is in the future.`, ["The weeks until then count as healthy."]);

  // A death would hide a diagnosis made before it, so the record is read as it stood on that day.
  const died = death_date > as_of && death_date <= today();
  const last = died ? { as_of: death_date, death_date: null } : { as_of: null };
  const later = await json("v1/score", { ...record, ...last }, { model });
  const added = diagnoses.filter(({ date }) => date > as_of).length;
  return label(`Looking back to ${day(as_of)}${typedDate ? "" : ", the date in the file"}.`, [
    died && `The patient died on ${day(death_date)}.`,
    (!died || later.status === "already_diagnosed") && `${died ? "Before that" : "Today"}: ${outcomeOf(later)}`,
    added > 0 && `${plural(added, "later diagnosis is", "later diagnoses are")} not counted here.`,
  ]);
}

function outcomeOf({ status, notices, risk }) {
  if (status !== "scored") {
    const reason = status === "already_diagnosed" && notices.find(({ code }) => code === status);
    return `${WITHHELD[status].toLowerCase()}.${reason ? ` ${plain(reason.message)}` : ""}`;
  }
  const first = risk.find(({ horizon_years }) => horizon_years > 0);
  if (!first) return `${risk[0].flagged ? "above" : "below"} the screening threshold.`;
  return `${frequency(first.probability, crowdFor(first))} ${within(first.horizon_years)}.`;
}
