// The documents and types that page.py wrote. A document's labels stay zipped until it is shown.

const embedded = (name) =>
  [...document.querySelectorAll(`script.${name}`)].map((node) => JSON.parse(node.text));
const [summary] = embedded("summary");
const { types, verdicts: VERDICTS, offer } = summary;
const isEditable = !summary.gold;
const documents = [];
for (const chunk of embedded("chunk")) {
  const { ids, texts, metas, tags, tagLists } = chunk;
  ids.forEach((id, at) =>
    documents.push({
      id,
      text: texts[at],
      about: metas[at],
      tags: tagLists[tags[at]],
      chunk,
      position: at,
      work: null,
    }),
  );
}
const typesByName = new Map(
  types.flatMap((type) => type.spellings.map((name) => [`${type.group} ${name}`, type])),
);

// A tag is one number for a type and a verdict.
const tagOf = (type, verdict) => type.number * VERDICTS.length + VERDICTS.indexOf(verdict);
const typeOfTag = (tag) => types[Math.floor(tag / VERDICTS.length)];
const verdictOfTag = (tag) => VERDICTS[tag % VERDICTS.length];

function typeNamed(group, label = "") {
  if (!typesByName.has(`${group} ${label}`)) {
    types.push({ number: types.length, group, label, step: types.length, counts: {} });
    typesByName.set(`${group} ${label}`, types.at(-1));
  }
  return typesByName.get(`${group} ${label}`);
}

/** A whole number too long for JavaScript keeps its digits. */
const parse = (json) =>
  JSON.parse(json, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );

const argumentsOf = (labels) => (labels.events ?? []).flatMap((event) => event.arguments);
const itemsOf = (labels) =>
  [labels.entities ?? [], labels.relations ?? [], labels.events ?? [], argumentsOf(labels)].flat();
const endsOf = (labels) => [
  ...(labels.relations ?? []).flatMap(({ head, tail }) => [head, tail]),
  ...argumentsOf(labels),
];
const triggersOf = (labels) => (labels.events ?? []).flatMap((event) => event.trigger ?? []);
const mentionsOf = (labels) => [labels.entities ?? [], endsOf(labels), triggersOf(labels)].flat();

function withOffsets(labels, convert) {
  for (const span of [...mentionsOf(labels), ...labels.problems])
    [span.start, span.end] = [span.start, span.end].map(convert);
  return labels;
}

/** Brings a document's tags, and the counts of their types, into line with its labels. */
function retag(entry, labels) {
  const count = (change) => {
    for (const tag of entry.tags) {
      const { counts } = typeOfTag(tag);
      counts[verdictOfTag(tag)] = (counts[verdictOfTag(tag)] ?? 0) + change;
    }
  };
  const tags = (group, items, name, verdict = "found") =>
    (items ?? []).map((item) => tagOf(typeNamed(group, item[name]), verdict));
  count(-1);
  entry.tags = [
    tags("entities", labels.entities, "type"),
    tags("relations", labels.relations, "type"),
    tags("triggers", labels.events, "type"),
    tags("arguments", argumentsOf(labels), "role"),
    tags("problems", labels.problems, "kind", "problem"),
  ].flat();
  count(1);
}

async function unzip(chunk) {
  const bytes = Uint8Array.from(atob(chunk.lines), (character) => character.charCodeAt(0));
  const lines = await new Response(
    new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")),
  ).text();
  return lines.split("\n");
}

/** Gives each document its `labels`, and the `original` ones as JSON, its `meta`, `shown` and `notes`. */
async function load(entries) {
  const wanted = Map.groupBy(
    entries.filter((entry) => !entry.labels),
    (entry) => entry.chunk,
  );
  await Promise.all(
    [...wanted].map(async ([chunk, inChunk]) => {
      const lines = await unzip(chunk);
      for (const entry of inChunk.filter((entry) => !entry.labels)) {
        const { labels, ...details } = parse(lines[entry.position]);
        Object.assign(entry, details, {
          original: JSON.stringify(withOffsets(labels, offsetsOf(entry.text).toUnits)),
        });
        entry.labels = entry.work ? parse(entry.work.labels) : labels;
      }
    }),
  );
}
