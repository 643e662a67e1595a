// One document on the page. Whatever can be selected in it has a `thing`: `{entry, kind, item}`, where the kind is
// document, span, relation, event, argument or problem. An argument also has its `event`.

const VERDICT_WORDS = { false: "false hit: ", missed: "missed: " };

const placeOf = ({ start, end }) => `${start}-${end}`;
const isWrong = (item) => item.verdict in VERDICT_WORDS;
const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const valuesText = ({ attributes }, most) =>
  Object.entries(attributes ?? {})
    .filter(([, value]) => value !== null)
    .map(([name, value]) => ` · ${name}=${clipped(valueText(value), most)}`)
    .join("");
const percent = (confidence) => `${Math.round(100 * confidence)}%`;
const trustText = ({ source, confidence }) =>
  source === "person" ? " ✓" : confidence == null ? "" : ` ${percent(confidence)}`;
const originText = ({ source, confidence }) =>
  [
    source && `from ${source === "llm" ? "the LLM" : source === "person" ? "a person" : `the ${source}`}`,
    confidence != null && `${percent(confidence)} sure`,
  ]
    .filter(Boolean)
    .join(", ");

/** The spans that a thing covers in the text. */
function spansOf({ kind, item }) {
  if (kind === "relation") return [item.head, item.tail];
  if (kind === "event") return [item.trigger ?? [], item.arguments].flat();
  return item ? [item] : [];
}

class Card {
  marks = [];
  spans = new Map();
  /** The places of the spans that the filters ask for. */
  wanted = new Set();

  constructor(entry) {
    this.entry = entry;
  }

  draw() {
    const { entry } = this;
    const { entities = [], relations = [], events = [], problems } = entry.labels;
    for (const entity of entities) this.addSpan(entity, "entities");
    const rows = [
      ...relations.map((relation) => this.relationRow(relation)),
      ...events.map((event) => this.eventRow(event)),
      ...(entry.work?.isChecked ? [] : problems).map((problem) => this.problemRow(problem)),
    ];
    const text = element("div", { className: "c4u-text", dir: "auto", tabIndex: -1 });
    this.markUp(text);
    const className = entry.work ? (entry.work.isChecked ? "checked" : "edited") : "";
    const list = rows.length && element("ul", { tabIndex: -1 }, rows);
    return element(
      "article",
      { className, tabIndex: 0, ariaLabel: entry.id, thing: this.thing("document") },
      this.header(),
      text,
      list,
    );
  }

  thing(kind, item, event) {
    return { entry: this.entry, kind, item, event };
  }

  header() {
    const { entry } = this;
    const sourceOf = (item) => (entry.work?.isChecked ? "person" : (item.source ?? []));
    const sources = [...new Set(itemsOf(entry.labels).flatMap(sourceOf))];
    const fields = [...entry.shown, ...(sources.length ? [["labelled by", sources.join(", ")]] : [])].map(
      ([name, value]) =>
        element(
          "span",
          { title: value },
          element("i", {}, name),
          " ",
          element("bdi", {}, clipped(value, 200)),
        ),
    );
    const about = element("div", {}, element("b", { className: "c4u-id" }, entry.id), fields);
    const notes = entry.notes.map((note) => element("span", { className: "c4u-note" }, note));
    return element(
      "header",
      {},
      about,
      isEditable && this.checkButton(),
      notes.length && element("p", {}, notes),
    );
  }

  checkButton() {
    const { entry } = this;
    const ariaPressed = Boolean(entry.work?.isChecked);
    const words = ariaPressed ? "✓ Checked" : entry.work ? "Edited · mark as checked" : "Mark as checked";
    return element("button", { className: "check", ariaPressed, onclick: () => toggleChecked(entry) }, words);
  }

  /** What colours an item, and fades it unless the filters ask for it or for the `parent` type. */
  look(group, name, item, spans, parent) {
    const type = typeNamed(group, name);
    const details = (item.tags ?? []).map(([group, name, verdict]) => [typeNamed(group, name), verdict]);
    const tags = [[type, item.verdict], [parent, item.verdict], ...details];
    const chosen = tags.filter(([type]) => !chosenTypes.size || chosenTypes.has(type?.number));
    const [isChosen, isWanted] = [chosen.length > 0, chosen.some(([, verdict]) => asksFor(verdict))];
    if (isWanted) for (const span of spans) this.wanted.add(placeOf(span));
    const classes = [
      `c4u-${group}`,
      item.verdict && `c4u-${item.verdict}`,
      !isChosen && "faded",
      isWanted && "wanted",
    ];
    return {
      className: classes.filter(Boolean).join(" "),
      style: `--step:${type.step}`,
      title: originText(item),
    };
  }

  label(name, item, longestValue = 200) {
    const trust = this.entry.work?.isChecked ? "" : trustText(item);
    return `${VERDICT_WORDS[item.verdict] ?? ""}${name}${trust}${valuesText(item, longestValue)}`;
  }

  /** Marks an entity, or a link's end that is no entity, once however many links share it. Returns its thing. */
  addSpan(mention, group) {
    const names = [`${placeOf(mention)} ${mention.type ?? ""}`, `${placeOf(mention)} `];
    if (!group && this.spans.has(names[0])) return this.spans.get(names[0]);
    const thing = this.thing("span", mention);
    for (const name of names) if (!this.spans.has(name)) this.spans.set(name, thing);
    const look = group ? this.look(group, mention.type, mention, [mention]) : { className: "c4u-end" };
    const label = group
      ? this.label(mention.type ?? "", mention, 30) + (mention.differs ? ` (${mention.differs})` : "")
      : isEditable && mention.type && mention.type + valuesText(mention, 30);
    this.marks.push({ span: mention, label, properties: { ...look, thing, tabIndex: 0 } });
    return thing;
  }

  /** A wrong link is marked in the text too, where its spans would otherwise look right. */
  addError(span, label, look, thing) {
    if (isWrong(thing.item) && !look.className.includes("faded")) {
      const properties = { className: `c4u-link c4u-${thing.item.verdict}`, thing };
      this.marks.push({ span, label: VERDICT_WORDS[thing.item.verdict] + label, properties });
    }
  }

  quote(mention, { withType, thing = this.addSpan(mention) } = {}) {
    const title = `${mention.type ?? ""}${valuesText(mention, 200)}`;
    const quote = element(
      "q",
      { tabIndex: thing.kind === "span" ? 0 : -1, title, thing, span: mention },
      clipped(mention.text, 300),
    );
    return [quote, withType && mention.type && element("em", {}, ` ${mention.type}`)];
  }

  differs(item) {
    return item.differs && element("em", { className: "differs" }, ` (${item.differs})`);
  }

  relationRow(relation) {
    const { type, head, tail } = relation;
    const thing = this.thing("relation", relation);
    const look = this.look("relations", type, relation, [head, tail]);
    const [from, to] = [head, tail].map((end) => this.quote(end, { withType: isWrong(relation) }));
    this.addError(head, `${type} →`, look, thing);
    this.addError(tail, `→ ${type}`, look, thing);
    const tag = element("b", { ...look, thing, tabIndex: 0 }, this.label(type, relation));
    return element("li", { thing }, from, " ", tag, " ", to, this.differs(relation));
  }

  eventRow(event) {
    const { type, trigger } = event;
    const thing = this.thing("event", event);
    const look = this.look("triggers", type, event, trigger ? [trigger] : []);
    if (trigger)
      this.marks.push({
        span: trigger,
        label: this.label(type, { ...event, attributes: null }),
        properties: { ...look, thing, tabIndex: 0 },
      });
    const roles = event.arguments.map((argument) => {
      const thing = this.thing("argument", argument, event);
      const look = this.look("arguments", argument.role, argument, [argument], typeNamed("triggers", type));
      this.addSpan(argument);
      const quote = this.quote(argument, { thing });
      this.addError(argument, argument.role, look, thing);
      const role = element(
        "i",
        { thing, tabIndex: 0 },
        this.label(argument.role, { ...argument, attributes: null }),
      );
      return [" ", element("span", { ...look, thing }, role, " ", quote, this.differs(argument))];
    });
    const tag = element("b", { ...look, thing, tabIndex: 0 }, this.label(type, event));
    const words = trigger ? this.quote(trigger, { thing }) : element("em", {}, "no trigger");
    return element("li", { thing }, tag, " ", words, this.differs(event), ...roles);
  }

  problemRow(problem) {
    const thing = this.thing("problem", problem);
    const look = this.look("problems", problem.kind, { verdict: "problem" }, [problem]);
    this.marks.push({ span: problem, properties: { className: "c4u-trouble", title: problem.kind } });
    return element(
      "li",
      { thing },
      element("b", look, problem.kind),
      " ",
      element("q", { tabIndex: 0, thing, span: problem }, problem.detail),
    );
  }

  /** Marks nest. Where two cross, the later one is closed with the earlier and opened again. */
  markUp(root) {
    const { text } = this.entry;
    const marks = this.marks.filter(
      ({ span }) => 0 <= span.start && span.start < span.end && span.end <= text.length,
    );
    const starting = Map.groupBy(marks.toReversed(), ({ span }) => span.start);
    const offsets = new Set([...marks.flatMap(({ span }) => [span.start, span.end]), text.length]);
    const open = [{ node: root }];
    let at = 0;
    for (const offset of [...offsets].sort((a, b) => a - b)) {
      if (offset > at) open.at(-1).node.append(text.slice(at, offset));
      at = offset;
      const opening = starting.get(offset) ?? [];
      const outermost = open.findIndex(({ mark }) => mark?.span.end === offset);
      for (const { mark, node } of outermost < 0 ? [] : open.splice(outermost)) {
        if (mark.span.end > offset) opening.push(mark);
        else if (mark.label) {
          node.append(element("small", { className: endsRightToLeft(text, offset) ? "c4u-rtl" : "" }));
          node.lastChild.dataset.label = mark.label;
        }
      }
      for (const mark of opening.sort((a, b) => b.span.end - a.span.end)) {
        const node = element("mark", mark.properties);
        node.dataset.at = placeOf(mark.span);
        if (offset > mark.span.start) node.tabIndex = -1;
        if (this.wanted.has(node.dataset.at)) node.classList.add("wanted");
        open.at(-1).node.append(node);
        open.push({ mark, node });
      }
    }
  }
}
