// Files as the browser hands them over: chosen, dropped, or inside a dropped folder.

const MAX_MEGABYTES = 23; // In base64, this is what the service takes in one request.
const MAX_FILES = 100;
const SYSTEM_FILE = /^(\.|~\$)|^(thumbs\.db|desktop\.ini)$/i;

/** Call this during the drop event: the browser empties `items` after it. */
export async function droppedFiles({ items }) {
  const dropped = [...items]
    .filter(({ kind }) => kind === "file")
    .map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const files = [];
  const gather = async (entries, folder) => {
    for (const entry of entries.filter(({ name }) => !SYSTEM_FILE.test(name))) {
      if (entry.isDirectory) await gather(await entriesOf(entry), `${folder}${entry.name}/`);
      else {
        const file = entry.isFile ? await new Promise(entry.file.bind(entry)) : entry;
        files.push(new File([file], folder + file.name));
      }
      if (files.length > MAX_FILES) throw new Error(`That is over ${MAX_FILES} files. Drop only this patient's.`);
    }
  };
  await gather(dropped.length === 1 && dropped[0].isDirectory ? await entriesOf(dropped[0]) : dropped, "");
  if (!files.length) throw new Error("That folder has no files in it.");
  return files;
}

async function entriesOf(folder) {
  const [reader, entries] = [folder.createReader(), []];
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) entries.push(...some);
  return entries;
}

export function checkSize(files) {
  if (files.reduce((sum, { size }) => sum + size, 0) > MAX_MEGABYTES * 1e6) {
    throw new Error(`That is over ${MAX_MEGABYTES} MB. Open a smaller extract, or have it scored as a batch.`);
  }
}

/** Unlike `file.text()`, this follows the byte-order mark of a UTF-16 file. */
export const readText = (file) => read(file, "readAsText");
export const readBase64 = async (file) => (await read(file, "readAsDataURL")).replace(/^data:([^,]*,)?/, "");

function read(file, method) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} cannot be opened. Close it in other programs first.`));
    reader[method](file);
  });
}
