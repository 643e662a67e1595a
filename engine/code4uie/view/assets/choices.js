// The types and roles that can be chosen for what is selected.
// A menu is `{title, group, known, current, run}`, where `known` lists `{label, doc, fits}`.

const isLabel = ({ kind }) => ["span", "relation", "event", "argument"].includes(kind);
const canEndLink = ({ kind, item }) =>
  kind === "range" || kind === "span" || (kind === "event" && Boolean(item.trigger));

function canStartLink({ entry, kind }) {
  const { relations, events } = entry.labels;
  if (kind === "event") return offer.hasRoles;
  return (kind === "range" || kind === "span") && Boolean(relations || (offer.hasRoles && events?.length));
}

const eventTypes = (hasTrigger) => offer.events.filter((type) => type.hasTrigger === hasTrigger);
const relationTypes = (head, tail) =>
  offer.relations.map((type) => ({
    ...type,
    fits: admits(type.roles[0], head) && admits(type.roles[1], tail),
  }));
const rolesFor = (event, mention) =>
  classOf("events", event.type).roles.map((role) => ({ ...role, fits: admits(role, mention) }));

function menusFor(thing) {
  const { entry, kind, item } = thing;
  const menu = (title, group, known, change, current) => ({
    title,
    group,
    known,
    current,
    run: (label) => edit(change, thing, label),
  });
  if (linking) return linkMenus(linking, thing);
  if (kind === "span") return [menu("Type", "entities", offer.entities, retype, item.type)];
  if (kind === "relation")
    return [menu("Type", "relations", relationTypes(item.head, item.tail), retype, item.type)];
  if (kind === "event")
    return [menu("Type", "triggers", eventTypes(Boolean(item.trigger)), retype, item.type)];
  if (kind === "argument") return [menu("Role", "arguments", rolesFor(thing.event, item), retype, item.role)];
  const { entities, events } = entry.labels;
  const menus = {
    range: [
      entities && menu("Add an entity", "entities", offer.entities, addEntity),
      events && menu("Add an event", "triggers", eventTypes(true), addEvent),
    ],
    document: [
      events &&
        eventTypes(false).length &&
        menu("Add an event with no trigger", "triggers", eventTypes(false), addEvent),
    ],
  };
  return (menus[kind] ?? []).filter(Boolean);
}

function linkMenus(from, to) {
  const link =
    (change, ...details) =>
    (label) => {
      linking = null;
      edit(change, ...details, label);
    };
  const [event, filler] = from.kind === "event" ? [from, to] : [to, from];
  if (isSameThing(from, to) || !canEndLink(filler)) return [];
  if (event.kind === "event") {
    const mention = ownSpan(filler);
    const title = `${quoted(mention.text)} in ${event.item.type} is its`;
    return [
      {
        title,
        group: "arguments",
        known: rolesFor(event.item, mention),
        run: link(addArgument, event, mention),
      },
    ];
  }
  if (!canEndLink(to) || !from.entry.labels.relations) return [];
  const title = `${quoted(from.item.text)} → ${quoted(to.item.text)}`;
  return [
    {
      title,
      group: "relations",
      known: relationTypes(from.item, to.item),
      run: link(addRelation, from, to.item),
    },
  ];
}

/** The choices whose names hold what was typed, the likeliest first. With no schema, that is also a new name. */
function choicesIn(menu, typed) {
  const rank = ({ label, fits }) =>
    plain(label) === plain(typed) ? 0 : fits === false ? 3 : plain(label).startsWith(plain(typed)) ? 1 : 2;
  const known = menu.known
    .filter(({ label }) => plain(label).includes(plain(typed)))
    .sort((a, b) => rank(a) - rank(b));
  const choices = known.map((choice) => ({ ...choice, run: () => menu.run(choice.label) }));
  if (!typed || offer.isClosed || known.some((choice) => rank(choice) === 0)) return choices;
  return [...choices, { label: typed, isNew: true, run: () => menu.run(typed) }];
}

function offerType(kind, label, hasTrigger) {
  if (!offer[kind].some((type) => type.label === label))
    offer[kind].push({ label, fields: [], roles: [], hasTrigger });
}

function offerRole(eventType, label) {
  const { roles } = classOf("events", eventType);
  if (!roles.some((role) => role.label === label)) roles.push({ label, types: [] });
}

/** With no schema, the names that a person has typed stay on offer. */
function offerNamesIn(labels) {
  if (offer.isClosed) return;
  for (const kind of KINDS)
    for (const item of labels[kind] ?? []) offerType(kind, item.type, item.trigger !== null);
  for (const event of labels.events ?? [])
    for (const { role } of event.arguments) offerRole(event.type, role);
}

/** The labels that a range overlaps, any of which may have been meant to cover it. */
function resizable({ entry, item: range }) {
  const things = [...textBox(entry).querySelectorAll("mark:not(.c4u-link)")].flatMap(
    (mark) => mark.thing ?? [],
  );
  const shared = (thing) => {
    const { start, end } = ownSpan(thing);
    return (
      (Math.min(end, range.end) - Math.max(start, range.start)) /
      (Math.max(end, range.end) - Math.min(start, range.start))
    );
  };
  return [...new Set(things)]
    .filter((thing) => shared(thing) > 0 && shared(thing) < 1)
    .sort((a, b) => shared(b) - shared(a))
    .slice(0, 3);
}
