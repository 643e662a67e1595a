// What can be done now. The keyboard and the panel's buttons share this one list.

const canResize = (thing) => thing.kind === "range" || (isLabel(thing) && Boolean(ownSpan(thing)));

function moveEdge(edge, direction, byCharacter) {
  const { entry, kind } = selection;
  const { start, end } = ownSpan(selection);
  const place = { start, end };
  place[edge] = nextEdge(entry.text, place[edge], direction, edge, byCharacter ? "grapheme" : "word");
  if (!(place.start < place.end)) return;
  if (kind === "range") selectRange(entry, place);
  else edit(resize, selection, place);
}

function moveCursor(direction) {
  const from = (selection.item && spansOf(selection)[0]) ?? { start: 0, end: 0 };
  selectRange(selection.entry, nextWord(selection.entry.text, from, direction));
}

function acceptAndGoOn() {
  edit(accept, selection);
  stepLabel(1);
}

function deleteAndGoOn() {
  const { entry } = selection;
  const at = selectedStop();
  edit(remove, selection);
  // By keyboard, the next label is the natural place to be. Under a mouse, the text should stay still.
  if (!byId("editor").matches(":hover") && stopsIn(entry)[at]) select(stopsIn(entry)[at].thing);
}

function checkAndGoOn() {
  commitLabels(selection.entry, { isChecked: true });
  select(cards.get(selection.entry).thing);
  stepDocument(1);
}

function startLink(thing) {
  linking = thing;
  select(selection);
}

function reset() {
  commit(selection.entry, null);
  select(cards.get(selection.entry).thing);
}

/** Each is `{key, label, run}`. One with no label has no button, and the first with a key takes it. */
function commands() {
  const always = [
    { key: "/", run: () => byId("search").focus() },
    { key: "J", run: () => stepDocument(1) },
    { key: "K", run: () => stepDocument(-1) },
  ];
  const saving = [
    { key: "Z", run: undo },
    { key: "Ctrl+Z", run: undo },
    { key: "Shift+Z", run: redo },
    { key: "Ctrl+Shift+Z", run: redo },
    { key: "Ctrl+Y", run: redo },
    { key: "Ctrl+S", run: save },
  ];
  const moving = [
    { key: "↓", run: () => stepLabel(1) },
    { key: "↑", run: () => stepLabel(-1) },
    linking
      ? { key: "Esc", label: "Cancel", run: () => startLink(null) }
      : { key: "Esc", run: () => select(selection.item ? cards.get(selection.entry).thing : null) },
  ];
  return [
    always,
    selection && moving,
    isEditable && saving,
    isEditable && selection && editingCommands(selection),
  ]
    .flat()
    .filter(Boolean);
}

function editingCommands(thing) {
  const { entry, kind, item } = thing;
  const edges = { "←": ["end", -1], "→": ["end", 1], "↑": ["start", -1], "↓": ["start", 1] };
  const choosing = [
    { key: "→", run: () => moveCursor(1) },
    { key: "←", run: () => moveCursor(-1) },
    { key: "F", run: findWords },
    { key: "T", run: () => byId("choose")?.focus() },
    ...[..."123456789"].map((key) => ({ key, run: () => listedChoices[key - 1]?.run() })),
    ...Object.entries(canResize(thing) && (!linking || kind === "range") ? edges : {}).flatMap(
      ([arrow, move]) => [
        { key: `Shift+${arrow}`, run: () => moveEdge(...move) },
        { key: `Alt+Shift+${arrow}`, run: () => moveEdge(...move, true) },
      ],
    ),
  ];
  if (linking) return choosing;
  const resizing = (kind === "range" ? resizable(thing) : []).map((other, number) => ({
    key: number ? undefined : "R",
    label: `Resize ${other.item.type ?? ""} ${quoted(ownSpan(other).text)} to this`,
    run: () => edit(resize, other, item),
  }));
  return [
    ...choosing,
    ...resizing,
    isLabel(thing) && { key: "A", label: "Accept", run: acceptAndGoOn },
    isLabel(thing) && { key: "Del", label: "Delete", run: deleteAndGoOn },
    isLabel(thing) && { key: "Backspace", run: deleteAndGoOn },
    canStartLink(thing) && {
      key: "L",
      label: kind === "event" ? "Add an argument" : "Link",
      run: () => startLink(thing),
    },
    kind === "argument" && {
      key: "L",
      label: "Add another",
      run: () => startLink({ entry, kind: "event", item: thing.event }),
    },
    kind === "relation" && { key: "R", label: "Reverse", run: () => edit(reverse, thing) },
    { key: "V", run: () => document.querySelector("#values :is(input, select), #add-value")?.focus() },
    { key: "C", label: kind === "document" && "All is right: check it", run: checkAndGoOn },
    kind === "document" && entry.work && { label: "Discard my changes", run: reset },
  ];
}

const KEY_NAMES = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
};

function keyName({ key, code, ctrlKey, metaKey, altKey, shiftKey }) {
  // On a keyboard with no Latin letters, a key goes by its place.
  const name =
    KEY_NAMES[key] ??
    (/^\p{L}$/u.test(key)
      ? /[a-z]/i.test(key)
        ? key.toUpperCase()
        : code.replace(/^(Key|Digit)/, "")
      : key);
  const needsShift = shiftKey && !/^[\d/]$/.test(name); // Some layouts type these with Shift.
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${altKey ? "Alt+" : ""}${needsShift ? "Shift+" : ""}${name}`;
}

onkeydown = (event) => {
  const { target } = event;
  const name = event.key && keyName(event);
  let run = commands().find(({ key }) => key && key === name)?.run;
  if (target.matches("input, select") && name !== "Ctrl+S") {
    const leave = () => (selection ? select(selection) : stepDocument(1));
    run = event.isComposing ? null : { Enter: target.onenter, Esc: leave }[name];
  }
  if (!run) return;
  event.preventDefault();
  if (!(event.repeat && run === checkAndGoOn)) run(); // A key held down has checked nothing.
};

(async () => {
  showTotals();
  if (isEditable) await restoreWork();
  await useFilters(history.state ?? {});
})();
