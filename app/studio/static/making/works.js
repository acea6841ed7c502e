// The tray of work in progress, and the sketch that plays meanwhile.

import { say } from "../page.js";
import { play } from "./deck.js";
import { button, clock, fill, html, one } from "./dom.js";
import { address, attempt, get, post, request } from "./server.js";

const POLL_MILLISECONDS = 300;
const STAGES = { plan: "Planning", "load model": "Loading the model", generate: "Generating", sketch: "Sketching", hear: "Listening" };
const sketch = one("#sketch");
export const sketchPlayer = one("audio", sketch);
// The work that this tab asked for, each with what it was told to remember. It outlasts a reload.
const KEY = `intempo${location.pathname}/work`;
const awaited = JSON.parse(sessionStorage.getItem(KEY)) ?? {};
const rows = new Map();
let onEnd, timer, sketched;

/** `given` is called with each work that ends, and with what was remembered about it if this tab asked for it. */
export function attach(given) {
  onEnd = given;
  poll();
}

export function watch(work, memo) {
  awaited[work.id] = memo;
  sessionStorage.setItem(KEY, JSON.stringify(awaited));
  drawRow(work);
  poll();
}

/** Say that a piece is ready, until it is opened or the notice is closed. */
export function announce(link) {
  const notice = html("div", { class: "notice", role: "status" }, html("span", {}, "Ready: ", link), button("Close"));
  notice.onclick = ({ target }) => target.matches("a, button") && notice.remove();
  one("#tray").prepend(notice);
}

export async function playSketch(work) {
  if (sketched === work.id) return;
  closeSketch();
  sketched = work.id;
  const sound = await request(address(`work/${work.id}/sketch`)).then((response) => response.blob(), () => null);
  if (!sound || sketched !== work.id) return; // the work reports any fault in its request
  sketchPlayer.src = URL.createObjectURL(sound);
  sketch.hidden = false;
  play(sketchPlayer);
}

/** Put the sketch away, if it is that of the given work or none is given. Returns whether it was playing. */
export function closeSketch(id = sketched) {
  if (id !== sketched) return false;
  const wasPlaying = !sketchPlayer.paused;
  sketchPlayer.pause();
  URL.revokeObjectURL(sketchPlayer.src);
  [sketch.hidden, sketched] = [true, null];
  return wasPlaying;
}

one("button", sketch).onclick = () => closeSketch();

async function poll() {
  const known = new Set([...rows.keys(), ...Object.keys(awaited)]);
  const works = await get("work").catch((error) => (known.size && say(error.message), []));
  const byId = new Map(works.map((work) => [work.id, work]));
  for (const id of known) {
    const work = byId.get(id) ?? { id, state: "cancelled" };
    if (isActive(work) || !(rows.has(id) || id in awaited)) continue;
    const memo = awaited[id];
    rows.get(id)?.remove();
    rows.delete(id);
    delete awaited[id];
    sessionStorage.setItem(KEY, JSON.stringify(awaited));
    onEnd(work, memo);
  }
  works.filter(isActive).forEach(drawRow);
  clearTimeout(timer);
  if (rows.size) timer = setTimeout(poll, POLL_MILLISECONDS);
}

const isActive = (work) => work.state === "waiting" || work.state === "running";

function drawRow(work) {
  if (!rows.has(work.id)) {
    const cancel = button("Cancel", attempt(() => post(`work/${work.id}/cancel`).then(poll)));
    const bar = html("progress", { "aria-label": work.title });
    rows.set(work.id, one("#works").appendChild(html("li", {}, html("b", {}, work.title), html("span", { class: "quiet" }), bar, cancel)));
  }
  const row = rows.get(work.id);
  const stage = work.state === "waiting" ? "Waiting its turn" : (STAGES[work.stage] ?? "Working");
  const share = work.share === null ? "" : ` ${Math.floor(100 * work.share)}%`;
  fill(one("span", row), `${stage}${share} · ${clock(work.seconds)}`);
  if (work.share === null) one("progress", row).removeAttribute("value");
  else one("progress", row).value = work.share;
}
