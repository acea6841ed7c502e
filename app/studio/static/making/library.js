// The list of pieces.

import { button, fill, html, keepingFocus, one } from "./dom.js";
import { get, latestOnly } from "./server.js";

const PAGE = 50;
const [list, search, shelf] = [one("#pieces"), one("#search"), one("#shelf")];
const askPieces = latestOnly(() => get("pieces"));
let pieces = [];
let most = PAGE;
let desk;

/** `given` has `linkTo(piece)`, `openId()`, `compare(id)` and `act(id, action, fields)`. */
export function attach(given) {
  desk = given;
  search.oninput = shelf.onchange = () => draw((most = PAGE));
}

export async function refresh() {
  pieces = await askPieces();
  draw();
}

export const has = (id) => pieces.some((piece) => piece.id === id);

export const markButton = (piece, act) =>
  button(piece.marked ? "★" : "☆", () => act(piece.id, "mark", { marked: piece.marked ? "" : "yes" }), {
    class: "star",
    "aria-label": `Mark ${piece.name}`,
    "aria-pressed": `${piece.marked}`,
    "data-key": `mark-${piece.id}`,
  });

export function draw() {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = pieces.filter((piece) => {
    const text = `${piece.name} ${piece.prompt} ${piece.facts.join(" ")}`.toLowerCase();
    const isOnShelf = piece.deleted === (shelf.value === "deleted") && (piece.marked || shelf.value !== "marked");
    return isOnShelf && words.every((word) => text.includes(word));
  });
  keepingFocus(list, () => fill(list, found.slice(0, most).map(item)));
  const count = `${found.length || "No"} piece${found.length === 1 ? "" : "s"} `;
  fill(one("#library-foot"), count, found.length > most && button("Show more", () => draw((most += PAGE))));
}

function item(piece) {
  const isOpen = piece.id === desk.openId();
  const tool = (label, onclick) => button(label, onclick, { "aria-label": `${label} ${piece.name}`, "data-key": `${label}-${piece.id}` });
  const erase = () => confirm(`Erase ${piece.name} for good?`) && desk.act(piece.id, "erase");
  const tools = piece.deleted
    ? [tool("Restore", () => desk.act(piece.id, "restore")), tool("Erase", erase)]
    : isOpen
      ? tool("Delete", () => desk.act(piece.id, "delete")) // also for a piece that cannot be opened
      : desk.openId() && tool("Compare", () => desk.compare(piece.id));
  const facts = html("span", { class: "quiet", title: piece.facts.join(" · ") }, piece.facts.join(" · "));
  return html("li", { "aria-current": isOpen && "true" }, markButton(piece, desk.act), html("div", {}, desk.linkTo(piece), facts), tools);
}
