// A person's work: undoing it, keeping it in the browser, and saving it as a file.
// A document's `work` is null, or `{labels, meta, isChecked}` with the first two as JSON.

const KINDS = ["entities", "relations", "events"];

const undone = [];
const done = [];
const worked = new Set();
let database;
let writesPending = 0;
let isStorageBroken = false;

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

function storageFailed(error) {
  isStorageBroken = true;
  byId("storage").hidden = false;
  byId("storage").textContent =
    `This browser does not keep your work (${error?.message}). Save it before you leave.`;
}

/** Takes up what this browser holds for these results: from before a reload, or from another tab or page. */
async function restoreWork() {
  try {
    if (!database) {
      const request = indexedDB.open("code4uie", 1);
      request.onupgradeneeded = () => request.result.createObjectStore("work");
      database = await finished(request);
    }
    const ours = IDBKeyRange.bound([summary.workspace], [summary.workspace, []]);
    const rows = await finished(database.transaction("work").objectStore("work").getAll(ours));
    const stored = new Map(rows.map((row) => [row.id, row]));
    for (const entry of stored.size && !isStorageBroken && !writesPending ? documents : []) {
      const row = stored.get(entry.id);
      if (row?.text === entry.text && JSON.stringify(row.work) !== JSON.stringify(entry.work))
        takeWork(entry, row.work);
    }
  } catch (error) {
    storageFailed(error);
  }
  showProgress();
}

async function storeWork({ id, text, work }) {
  writesPending++;
  try {
    const transaction = database.transaction("work", "readwrite");
    if (work) transaction.objectStore("work").put({ id, text, work }, [summary.workspace, id]);
    else transaction.objectStore("work").delete([summary.workspace, id]);
    transaction.commit();
    await finished(transaction);
  } catch (error) {
    storageFailed(error);
  }
  writesPending--;
}

function takeWork(entry, work, labels = parse(work?.labels ?? entry.original)) {
  entry.work = work;
  worked[work ? "add" : "delete"](entry);
  if (entry.labels) entry.labels = labels;
  offerNamesIn(labels);
  retag(entry, work?.isChecked ? { ...labels, problems: [] } : labels);
  redraw(entry);
}

function setWork(entry, work, labels) {
  takeWork(entry, work, labels);
  storeWork(entry);
  showTypes();
  showProgress();
}

/** One step that can be undone. Steps in a row with the same `series`, such as typing in one box, are one. */
function commit(entry, work, { labels, series } = {}) {
  if (series && done.at(-1)?.series === series) done.at(-1).after = work;
  else done.push({ entry, before: entry.work, after: work, series });
  undone.length = 0;
  setWork(entry, work, labels);
}

/** Notes `entry.labels` as they now are. */
function commitLabels(entry, { isChecked = Boolean(entry.work?.isChecked), series } = {}) {
  const json = JSON.stringify(entry.labels);
  const work = isChecked || json !== entry.original ? { labels: json, meta: entry.meta, isChecked } : null;
  if (JSON.stringify(work) !== JSON.stringify(entry.work))
    commit(entry, work, { labels: entry.labels, series });
}

function toggleChecked(entry) {
  commitLabels(entry, { isChecked: !entry.work?.isChecked });
  select(cards.get(entry).thing);
}

function travel(from, to, side) {
  const step = from.pop();
  if (!step) return;
  to.push({ ...step, series: null });
  setWork(step.entry, step[side]);
  return goTo(step.entry);
}

const undo = () => travel(done, undone, "before");
const redo = () => travel(undone, done, "after");
const checkedDocuments = () => [...worked].filter((entry) => entry.work.isChecked);

function showProgress() {
  const checked = checkedDocuments().length;
  const edited = worked.size > checked ? `, ${figure(worked.size - checked)} edited but not checked` : "";
  byId("progress").textContent = `${figure(checked)} of ${figure(documents.length)} checked${edited}`;
  Object.assign(byId("bar"), { value: checked, max: documents.length || 1 });
  byId("undo").ariaDisabled = !done.length;
  byId("redo").ariaDisabled = !undone.length;
}

/** A checked document as a record: all that is left in it is the person's, and it has no problems. */
function lineOf({ id, text, work }) {
  const labels = withOffsets(parse(work.labels), offsetsOf(text).toPoints);
  for (const mention of mentionsOf(labels)) mention.source = mention.confidence = undefined;
  for (const item of itemsOf(labels)) sign(item);
  const lists = JSON.stringify({
    ...Object.fromEntries(KINDS.map((kind) => [kind, labels[kind]])),
    problems: [],
  });
  return `{"id":${JSON.stringify(id)},"text":${JSON.stringify(text)},"meta":${work.meta},${lists.slice(1)}\n`;
}

async function save() {
  await restoreWork();
  const checked = documents.filter((entry) => entry.work?.isChecked);
  const leftOut = worked.size - checked.length;
  const warning = leftOut
    ? ` Left out: ${counted(leftOut, "document")} that you edited but have not marked as checked.`
    : "";
  if (!checked.length)
    return say(`Only documents that are marked as checked are saved, and there are none yet.`);
  const href = URL.createObjectURL(new Blob(checked.map(lineOf), { type: "application/jsonl" }));
  element("a", { href, download: "corrections.jsonl" }).click();
  say(`Saved ${counted(checked.length, "checked document")} as corrections.jsonl.${warning}`);
}

byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("save").onclick = save;
onbeforeunload = (event) => {
  if (isStorageBroken && worked.size) event.preventDefault();
};
