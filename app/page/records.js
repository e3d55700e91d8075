// From files to patients. A request body goes to the scorer as it is; the service's readers turn anything else
// into such bodies.

import { json } from "./api.js";
import { readBase64, readText } from "./files.js";

/** Each patient has a `patient_id`, perhaps a `label`, and either a `record` or the `reason` why there is none. */
export async function readRecords(files, dateOrder) {
  if (files.length === 1 && /\.json$/i.test(files[0].name)) {
    const body = await new Response(await readText(files[0])).json().catch(() => null);
    if (body?.diagnoses) return { patients: [{ patient_id: body.patient_id, record: body }], remarks: [] };
  }
  const upload = await Promise.all(files.map(async (file) => ({ name: file.name, base64: await readBase64(file) })));
  const read = await json("v1/records", { files: upload, date_order: dateOrder });
  const usable = read.patients.map(({ as_of, ...record }) => ({
    patient_id: record.patient_id,
    record: as_of === read.today ? record : { ...record, as_of },
  }));
  const labels = new Map(Object.entries(read.labels));
  // The first remark only sums up what was read, and the page has its own words for the date.
  return {
    patients: [...usable, ...read.invalid].map((patient) => ({ ...patient, label: labels.get(patient.patient_id) })),
    remarks: read.remarks.slice(1).filter((remark) => !remark.includes("no as_of")),
  };
}
