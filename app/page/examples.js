// Made-up patients and stays. None is a real person.

import { today } from "./words.js";

const WRITTEN_FOR = "2025-06-30";
const ICD10_START = "2015-10-01";
const MILLISECONDS_A_DAY = 86_400_000;

/** The patients' dates move with the calendar, so that their records stay current. */
const moved = (time) => new Date(time + Date.parse(today()) - Date.parse(WRITTEN_FOR)).toISOString().slice(0, 10);

/** A condition that is coded from `first` on, about every `days`, in the system of the time. */
function recurring(first, days, icd10, icd9) {
  const visits = [];
  for (let time = Date.parse(first); time <= Date.parse(WRITTEN_FOR);) {
    const date = moved(time);
    visits.push({ date, code: date < ICD10_START ? icd9 : icd10 });
    time += days * [1, 0.7, 1.3, 0.9, 1.1][visits.length % 5] * MILLISECONDS_A_DAY;
  }
  return visits;
}

const visit = (date, ...codes) => codes.map((code) => ({ date: moved(Date.parse(date)), code }));

function patient(patient_id, sex, born, ...diagnoses) {
  return { patient_id, sex, birth_date: moved(Date.parse(born)), diagnoses: diagnoses.flat() };
}

export const PATIENTS = {
  "Falls and memory loss": patient(
    "Example A",
    "F",
    "1944-03-09",
    recurring("2014-02-11", 170, "I10", "401.9"),
    recurring("2014-02-11", 340, "E78.5", "272.4"),
    recurring("2017-05-23", 190, "E11.9"),
    recurring("2016-10-04", 365, "Z00.00"),
    recurring("2019-09-17", 300, "M17.11"),
    recurring("2021-11-02", 420, "H91.90"),
    recurring("2023-08-15", 130, "F32.9"),
    visit("2018-01-22", "J20.9"),
    visit("2020-06-09", "H25.11"),
    visit("2024-02-06", "G47.00"),
    visit("2024-07-16", "R42"),
    visit("2024-09-03", "W19.XXXA", "S70.01XA"),
    visit("2024-09-24", "R26.9"),
    visit("2024-12-10", "R41.3"),
    visit("2025-01-28", "N39.0"),
    visit("2025-02-11", "R41.82"),
    visit("2025-03-18", "W19.XXXA"),
    visit("2025-04-01", "R26.9", "R63.4"),
    visit("2025-04-29", "G31.84"),
    visit("2025-05-20", "R41.3", "G47.00"),
    visit("2025-06-17", "R42", "R26.9"),
  ),
  "Routine care": patient(
    "Example B",
    "M",
    "1957-08-21",
    recurring("2015-03-10", 365, "Z00.00", "V70.0"),
    recurring("2018-03-13", 240, "I10"),
    recurring("2021-03-09", 365, "E78.5"),
    visit("2019-12-02", "J06.9"),
    visit("2022-07-18", "M54.50"),
    visit("2024-04-29", "Z12.11"),
  ),
  "Already diagnosed": patient(
    "Example C",
    "F",
    "1940-11-30",
    recurring("2017-01-17", 180, "I10"),
    recurring("2020-04-07", 150, "I48.91"),
    visit("2023-10-12", "R41.3"),
    recurring("2024-06-04", 120, "G30.1"),
  ),
  "New to the clinic": patient(
    "Example D",
    "M",
    "1949-01-15",
    visit("2025-04-22", "I10", "E11.9"),
    visit("2025-06-03", "R42"),
  ),
};

const note = (time, type, text) => ({ time, type, text });

export const STAYS = {
  "Pneumonia after surgery": {
    patient_id: "Example E",
    admitted_at: "2025-03-03T09:10",
    notes: [
      note(
        "2025-03-03T11:40",
        "Admission",
        "Fell at home; left hip fracture. Afebrile, lungs clear. No evidence of pneumonia on the chest film. Her husband had pneumonia last month.",
      ),
      note(
        "2025-03-04T08:15",
        "Progress",
        "Comfortable after fixation. Incentive spirometry every hour. Watch for pneumonia.",
      ),
      note(
        "2025-03-05T22:30",
        "Radiology",
        "New opacity at the right base. Pneumonia cannot be excluded. No pleural effusion.",
      ),
      note(
        "2025-03-06T07:50",
        "Progress",
        "Temperature 38.7, productive cough, needs 3 L of oxygen.\nAssessment: hospital-acquired pneumonia.\nPlan: cefepime for PNA, sputum culture.",
      ),
      note(
        "2025-03-08T08:05",
        "Progress",
        "Afebrile for a day and back on room air. Right lower lobe pneumonia is improving.",
      ),
    ],
  },
  "Pneumonia ruled out": {
    patient_id: "Example F",
    admitted_at: "2025-01-20T18:25",
    notes: [
      note(
        "2025-01-20T19:30",
        "Admission",
        "Three days of breathlessness and swollen ankles. Heart failure is likely; possible pneumonia.",
      ),
      note(
        "2025-01-21T09:00",
        "Radiology",
        "Pulmonary edema and small effusions. No focal consolidation to suggest pneumonia.",
      ),
      note(
        "2025-01-22T08:20",
        "Progress",
        "Much better after diuresis. Afebrile. Pneumonia was ruled out and antibiotics were stopped.",
      ),
    ],
  },
};
