// The form that changes the open piece. It holds the chosen range and the edited chords, and the timeline shows them.

import { clock, one } from "./dom.js";
import { fillForm, valuesOf } from "./forms.js";
import { attempt, get, latestOnly } from "./server.js";

export const form = one("#change");
const { start, end, edits } = form.elements;
const askRange = latestOnly(async (id, range) => (range.start && range.end ? get(`pieces/${id}/range`, range) : null));
let deck;

export const values = () => valuesOf(form);
const editsSoFar = () => JSON.parse(edits.value || "[]");
const announce = () => form.dispatchEvent(new Event("input"));

export function attach(given) {
  deck = given;
  deck.timeline.onChoose = choose;
  deck.timeline.onEditChord = attempt(editChord);
}

export function show(given) {
  fillForm(form, { model: deck.piece?.model, ...given });
  reflect();
}

/** Put a range into From and To. It is null, or has times, and bar numbers too if it is whole bars. */
function choose(range) {
  const words = (bar, time) => (bar == null ? clock(time, 2) : `bar ${bar}`);
  start.value = range ? words(range.first, range.start) : "";
  end.value = range ? words(range.last, range.end) : "";
  announce();
}

async function editChord(cell, typed) {
  const label = typed && (await get("chord", { symbol: typed }));
  const others = editsSoFar().filter((edit) => edit.start !== cell.start);
  const kept = label && label !== cell.label ? [...others, { ...cell, label }] : others;
  edits.value = kept.length ? JSON.stringify(kept) : "";
  if (kept === others) return announce();
  const spans = [...kept, deck.timeline.range].filter(Boolean);
  const [first, last] = [Math.min(...spans.map((each) => each.start)), Math.max(...spans.map((each) => each.end))];
  choose(deck.timeline.wholeBars(first + 0.01, last - 0.01));
}

async function reflect() {
  if (!deck.piece) return;
  const edited = editsSoFar();
  const again = one("[value=resketch]", form);
  one("#edited").hidden = !edited.length;
  one("#edited span").textContent = `${edited.length} chord${edited.length > 1 ? "s" : ""} edited, and not yet played.`;
  again.hidden = !deck.piece.is_sketch;
  deck.timeline.showEdits(edited);
  // A range that cannot be read is not drawn. Its error waits for a button, as it may be half typed.
  deck.timeline.showRange(await askRange(deck.piece.id, { start: start.value, end: end.value }).catch(() => null));
}

form.addEventListener("input", reflect);

one("#undo-edits").onclick = () => {
  edits.value = "";
  announce();
};

// Enter would press the form's first button, and not the one beside the field.
form.elements.more.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  one("[value=continue]", form).click();
};
