// Changes to a document's labels. Each changes `entry.labels` in place, and returns the thing to select next.
// Besides the things of a card, there is a `range`: words that are selected and have no label yet.

const sign = (item) => Object.assign(item, { source: "person", confidence: undefined });
const classOf = (kind, label) =>
  offer[kind].find((each) => each.label === label) ?? { label, fields: [], roles: [] };
const admits = (role, mention) => !role?.types.length || !mention.type || role.types.includes(mention.type);
const isSameSpan = (mention, span) =>
  placeOf(mention) === placeOf(span) && (!mention.type || mention.type === span.type);

/** Makes a change, as one step that can be undone. */
function edit(change, thing, ...details) {
  say("");
  const next = change(thing, ...details);
  dropRepeats(thing.entry.labels, next?.item);
  commitLabels(thing.entry);
  select(next ?? { entry: thing.entry, kind: "document" });
}

/** An edit may make two items the same. The one that stays is `kept`, if that is one of them. */
function dropRepeats(labels, kept) {
  const identity = (item) =>
    JSON.stringify(item, (name, value) => (name === "source" || name === "confidence" ? undefined : value));
  const isLike = (item) =>
    item !== kept &&
    item.type === kept.type &&
    item.start === kept.start &&
    identity(item) === identity(kept);
  const lists = [
    ...KINDS.map((kind) => [labels, kind]),
    ...(labels.events ?? []).map((event) => [event, "arguments"]),
  ];
  for (const [owner, name] of lists) {
    if (owner[name]?.includes(kept)) owner[name] = owner[name].filter((item) => !isLike(item));
  }
}

/** A span together with its copies: the relations' ends and the arguments that stand for it. */
const copiesOf = ({ entry, item }) =>
  new Set([item, ...endsOf(entry.labels).filter((end) => isSameSpan(end, item))]);

function spanAt({ text }, { start, end }) {
  return { text: text.slice(start, end), start, end };
}

/** Gives an item a type and that type's fields, keeping each value that still fits. */
function giveType(item, kind, label) {
  const { fields, key } = classOf(kind, label);
  const old = new Map(Object.entries(item.attributes ?? {}));
  const fits = ({ name, choices }) => old.has(name) && (!choices.length || choices.includes(old.get(name)));
  const values = fields.map((field) => [field.name, fits(field) ? old.get(field.name) : field.default]);
  const attributes = Object.fromEntries(offer.isClosed ? values : [...values, ...old]);
  return Object.assign(item, {
    type: label,
    key: key?.length ? key : undefined,
    attributes: Object.keys(attributes).length ? attributes : undefined,
  });
}

/** The span as an entity, made if need be: where entities are labelled, one that is missing counts as wrong. */
function asEntity({ labels }, { type, text, start, end, key, attributes }) {
  if (!labels.entities || !type) return;
  const known = labels.entities.find((entity) => isSameSpan(entity, { type, start, end }));
  return (
    known ??
    insert(labels.entities, sign({ type, text, start, end, key, attributes }), (entity) => entity.start)
  );
}

function insert(items, item, startOf) {
  const later = items.findIndex((other) => startOf(other) > startOf(item));
  items.splice(later < 0 ? items.length : later, 0, item);
  return item;
}

function addEntity({ entry, item }, label) {
  return { entry, kind: "span", item: asEntity(entry, giveType(spanAt(entry, item), "entities", label)) };
}

/** From a range, which becomes its trigger, or from the document, for an event with none. */
function addEvent({ entry, item }, label) {
  const event = sign(
    giveType({ type: label, trigger: item ? spanAt(entry, item) : null, arguments: [] }, "events", label),
  );
  return { entry, kind: "event", item: insert(entry.labels.events, event, (each) => each.trigger?.start) };
}

/** A new end for a link. Words with no type take the role's, if it admits only one. */
function endFor(entry, span, role) {
  const mention =
    [span, ...mentionsOf(entry.labels)].find((each) => each.type && placeOf(each) === placeOf(span)) ?? span;
  const end = {
    type: mention.type,
    ...spanAt(entry, mention),
    key: mention.key,
    attributes: mention.attributes,
  };
  if (!end.type && role?.types.length === 1) giveType(end, "entities", role.types[0]);
  asEntity(entry, end);
  return end;
}

/** The new link, or first an end of it that still needs a type. */
function nextAfterLink(link, ends, roles) {
  const needsType = (role) => role?.types.length || (link.kind === "relation" && offer.entities.length);
  const untyped = ends.find((end, number) => !end.type && needsType(roles[number]));
  if (untyped) say(`Choose a type for ${quoted(untyped.text)}.`);
  return untyped ? { entry: link.entry, kind: "span", item: untyped } : link;
}

function addRelation({ entry, item }, other, label) {
  const { roles } = classOf("relations", label);
  const [head, tail] = [item, other].map((mention, number) => endFor(entry, mention, roles[number]));
  const relation = sign(giveType({ type: label, head, tail }, "relations", label));
  insert(entry.labels.relations, relation, (each) => each.head.start);
  return nextAfterLink({ entry, kind: "relation", item: relation }, [head, tail], roles);
}

function addArgument({ entry, item: event }, mention, label) {
  const role = classOf("events", event.type).roles.find((each) => each.label === label);
  const argument = sign({ role: label, ...endFor(entry, mention, role) });
  event.arguments.push(argument);
  return nextAfterLink({ entry, kind: "argument", item: argument, event }, [argument], [role]);
}

function retype(thing, label) {
  const { entry, kind, item } = thing;
  if (kind === "span") {
    for (const copy of copiesOf(thing)) giveType(copy, "entities", label);
    return {
      ...thing,
      item: sign(entry.labels.entities?.includes(item) ? item : (asEntity(entry, item) ?? item)),
    };
  }
  if (kind === "argument") item.role = label;
  else giveType(item, `${kind}s`, label);
  if (kind === "event" && offer.isClosed) {
    const roles = classOf("events", label).roles.map((role) => role.label);
    const lost = item.arguments.filter(({ role }) => !roles.includes(role));
    item.arguments = item.arguments.filter((argument) => !lost.includes(argument));
    if (lost.length) say(`Deleted ${counted(lost.length, "argument")} in a role that ${label} lacks.`);
  }
  return accept(thing);
}

/** Moves a span with its copies, an event's trigger, or one argument alone. */
function resize(thing, place) {
  const { entry, kind, item } = thing;
  const moved = kind === "span" ? copiesOf(thing) : [kind === "event" ? (item.trigger ??= {}) : item];
  for (const mention of moved) Object.assign(mention, spanAt(entry, place));
  if (kind === "argument") asEntity(entry, item);
  return accept(thing);
}

function setValue(thing, name, value) {
  for (const item of thing.kind === "span" ? copiesOf(thing) : [thing.item]) {
    if (item.type) item.attributes = { ...item.attributes, [name]: value };
  }
  return accept(thing);
}

function reverse(thing) {
  const { item } = thing;
  [item.head, item.tail] = [item.tail, item.head];
  return accept(thing);
}

function accept(thing) {
  sign(thing.item);
  return thing;
}

/** A span takes with it the relations and arguments that stand on it. */
function remove(thing) {
  const { entry, kind, item } = thing;
  const { labels } = entry;
  const hasTwin = labels.entities?.some((entity) => entity !== item && isSameSpan(entity, item));
  const gone = kind === "span" && !hasTwin ? copiesOf(thing) : new Set([item]);
  const links = () => (labels.relations?.length ?? 0) + argumentsOf(labels).length;
  const before = links();
  for (const name of KINDS)
    labels[name] &&= labels[name].filter(
      (each) => ![each, each.head, each.tail].some((part) => gone.has(part)),
    );
  for (const event of labels.events ?? [])
    event.arguments = event.arguments.filter((argument) => !gone.has(argument));
  if (kind === "span" && links() < before)
    say(`Deleted ${quoted(item.text)} and its ${counted(before - links(), "link")}.`);
}
