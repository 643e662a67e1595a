// The panel beside the documents: what is selected, and all that can be done with it.

const MAX_CHOICES = 100;
const KIND_NAMES = {
  range: "Selected words",
  relation: "Relation",
  event: "Event",
  argument: "Argument",
  problem: "Problem",
  document: "Document",
};

/** The choices that are listed now. The keys 1 to 9 take the first nine. */
let listedChoices = [];
let lastFound = "";

const keyCap = (key) => key && element("kbd", { ariaHidden: true }, key);
const actionButton = ({ label, key, run }) =>
  element("button", { onclick: run, ariaKeyShortcuts: key ?? null }, element("span", {}, label), keyCap(key));
const section = (title, ...children) => element("section", {}, element("h2", {}, title), ...children);

function showEditor() {
  if (!isEditable) return;
  listedChoices = [];
  byId("help").hidden = Boolean(selection?.item || linking);
  byId("selected").replaceChildren(
    ...(selection ? [heading(), actions(), edges(), values(), menus(), valueAdder()].filter(Boolean) : []),
  );
}

function heading() {
  const { entry, kind, item } = linking ?? selection;
  const span = item && ownSpan({ kind, item });
  const name = KIND_NAMES[kind] ?? (entry.labels.entities?.includes(item) ? "Entity" : "Span");
  const words =
    kind === "relation"
      ? `${quoted(item.head.text)} → ${quoted(item.tail.text)}`
      : span?.text
        ? quoted(span.text)
        : (item?.type ?? item?.kind ?? entry.id);
  const offsets = span && [span.start, span.end].map(offsetsOf(entry.text).toPoints).join("–");
  const facts = [offsets, item && originText(item)].filter(Boolean).join(" · ");
  const hint = kind === "event" ? "Now select one of its arguments." : "Now select what it links to.";
  return section(
    linking ? "Linking" : name,
    element("p", { className: "words" }, words),
    element("p", { className: "facts" }, linking ? hint : facts),
  );
}

function actions() {
  return element(
    "div",
    { className: "actions" },
    commands()
      .filter((command) => command.label)
      .map(actionButton),
  );
}

function edges() {
  if (linking || !canResize(selection)) return;
  const button = (edge, direction) => {
    const name = `Move the ${edge} ${direction > 0 ? "forward" : "back"}`;
    const onclick = ({ altKey }) => moveEdge(edge, direction, altKey);
    return element(
      "button",
      { ariaLabel: name, title: `${name} by a word, or with Alt by a character`, onclick },
      direction > 0 ? "›" : "‹",
    );
  };
  return element(
    "div",
    { className: "edges" },
    ["start", "end"].map((edge) => element("span", {}, button(edge, -1), edge, button(edge, 1))),
  );
}

function menus() {
  const offered = menusFor(selection).filter((menu) => menu.known.length || !offer.isClosed);
  if (!offered.length) return;
  const list = element("div", { id: "choices" });
  const show = (typed) => {
    listedChoices = [];
    const sections = offered.map((menu) => {
      const buttons = choicesIn(menu, typed)
        .slice(0, MAX_CHOICES)
        .map((choice) => choiceButton(menu, choice, listedChoices.push(choice)));
      return buttons.length ? section(menu.title, buttons) : "";
    });
    list.replaceChildren(...sections);
  };
  const placeholder = offer.isClosed ? "Find a name (T)" : "Find or add a name (T)";
  const box = element("input", {
    id: "choose",
    placeholder,
    ariaLabel: placeholder,
    autocomplete: "off",
    oninput: () => show(box.value.trim()),
  });
  box.onenter = () => (listedChoices.find((choice) => !choice.isNew) ?? listedChoices[0])?.run();
  show("");
  return element("div", { id: "menus" }, box, list);
}

function choiceButton({ group, current }, { label, doc = "", fits, isNew, run }, number) {
  const style = `--step:${isNew ? types.length : typeNamed(group, label).step}`;
  const title = fits === false ? "The schema gives this other types" : doc;
  const name = element("span", { className: "name" }, isNew ? `New: ${label}` : wrappable(label));
  return element(
    "button",
    { className: fits === false ? "unfit" : "", style, title, ariaPressed: label === current, onclick: run },
    name,
    keyCap(number < 10 && `${number}`),
  );
}

// Values

function fieldsOf({ kind, item }) {
  if (!["span", "relation", "event"].includes(kind) || !item.type) return;
  const { fields } = classOf(kind === "span" ? "entities" : `${kind}s`, item.type);
  const others = Object.entries(item.attributes ?? {}).filter(
    ([name]) => !fields.some((field) => field.name === name),
  );
  return [
    ...fields,
    ...others.map(([name, value]) => ({
      name,
      type: { boolean: "bool", number: "float" }[typeof value],
      choices: [],
    })),
  ];
}

function values() {
  const thing = selection;
  const fields = !linking && fieldsOf(thing);
  if (!fields?.length) return;
  const rows = fields.map((field) =>
    element(
      "label",
      { title: field.doc ?? "" },
      element("span", { className: "name" }, wrappable(field.name)),
      valueInput(thing, field),
    ),
  );
  return element("div", { id: "values" }, element("h2", {}, "Values"), rows);
}

/** With no schema, any item may be given a value of any name. */
function valueAdder() {
  const thing = selection;
  const fields = !linking && fieldsOf(thing);
  if (!fields || offer.isClosed) return;
  const adder = element("input", {
    id: "add-value",
    placeholder: "Add a value: its name",
    ariaLabel: "Add a value: its name",
    autocomplete: "off",
  });
  adder.onenter = () => {
    const name = adder.value.trim();
    if (!name || fields.some((field) => field.name === name)) return;
    edit(setValue, thing, name, null);
    byId("values").querySelector("label:last-of-type > :last-child").focus();
  };
  return adder;
}

/** An empty box is null: the text does not say. So is one that holds no value of the field's type. */
function valueInput(thing, { name, type, choices }) {
  const value = new Map(Object.entries(thing.item.attributes ?? {})).get(name) ?? null;
  const options = [...new Set([null, ...(type === "bool" ? [true, false] : choices), value])];
  let input, read;
  if ((choices.length && offer.isClosed) || type === "bool") {
    input = element(
      "select",
      {},
      options.map((option) =>
        element("option", { selected: option === value }, option === null ? "–" : valueText(option)),
      ),
    );
    read = () => options[input.selectedIndex];
  } else {
    const kinds = {
      int: { type: "number" },
      float: { type: "number", step: "any" },
      date: { type: "date", max: "9999-12-31" },
    };
    input = element("input", {
      ...kinds[type],
      value: value === null ? "" : valueText(value),
      autocomplete: "off",
      dir: "auto",
    });
    input.placeholder = choices.slice(0, 3).join(", ");
    const number = (digits) => (/^-?\d+$/.test(digits) ? parse(String(BigInt(digits))) : Number(digits));
    read = () =>
      !input.value.trim() || !input.validity.valid
        ? null
        : input.type === "number"
          ? number(input.value)
          : input.value.trim().toWellFormed();
  }
  input.oninput = () => {
    setValue(thing, name, read());
    commitLabels(thing.entry, { series: input });
    paintSelection();
  };
  input.onenter = () => select(thing);
  return input;
}

// Selecting words by typing them

function findWords() {
  const { entry } = selection;
  const from = (selection.item && ownSpan(selection)?.end) ?? 0;
  const box = element("input", {
    id: "find",
    value: lastFound,
    maxLength: 300,
    placeholder: "Type the words, then Enter",
    ariaLabel: "Words to select",
  });
  const find = () => {
    const pattern = searchPattern((lastFound = box.value));
    if (!pattern) return;
    pattern.lastIndex = from;
    const match = pattern.exec(entry.text) ?? pattern.exec(entry.text); // A miss starts it from the top.
    return match && { start: match.index, end: match.index + match[0].length };
  };
  box.oninput = () => {
    const ranges = [find() ?? []].flat().map((item) => rangeOf({ entry, item }));
    CSS.highlights.set("range", new Highlight(...ranges));
    if (ranges.length) reveal(textBox(entry), ranges[0]);
  };
  box.onenter = () => (find() ? selectRange(entry, find()) : say("Those words are not in this document."));
  showEditor();
  byId("selected").firstChild.after(box);
  box.focus();
  box.select();
}
