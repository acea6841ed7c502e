// The desk: it decides which pieces are open, and joins the forms, the library and the work in progress.

import { say } from "../page.js";
import * as change from "./change.js";
import * as compose from "./compose.js";
import { Deck, play } from "./deck.js";
import { button, editInPlace, html, one } from "./dom.js";
import { onSubmit } from "./forms.js";
import * as library from "./library.js";
import { firstPlace, remember } from "./place.js";
import * as playback from "./playback.js";
import { address, attempt, get, latestOnly, post } from "./server.js";
import * as uploads from "./uploads.js";
import * as works from "./works.js";

// `isDraft` says that the form for a new piece has typing that was not sent. Nothing replaces that unasked.
let place = firstPlace();
let lastResult; // the piece that was last opened because its work ended
const main = new Deck(one("#piece"), mainTools, linkTo);
const beside = new Deck(one("#beside"), besideTools, linkTo);
const switchOver = playback.attach(main, beside);
const fetchPiece = (id) => (id ? get(`pieces/${id}`) : null);
const fetchBoth = latestOnly(({ piece, beside }) => Promise.allSettled([fetchPiece(piece), fetchPiece(beside)]));
const hasForm = (piece) => Boolean(piece?.form.prompt || piece?.form.chords);

function update(changes) {
  remember((place = { ...place, ...changes }));
}

function forgetUnless(isThere) {
  for (const deck of ["piece", "beside"]) if (!isThere(place[deck])) update({ [deck]: null });
}

/** Show the pieces of the present place. One that cannot be opened is named, and its deck is closed. */
async function showPieces() {
  const answers = await fetchBoth(place);
  [main, beside].forEach((deck, index) => {
    const { value: piece = null, reason } = answers[index];
    const isAnother = piece?.id !== deck.piece?.id;
    if (reason) say(reason.message);
    deck.show(piece);
    if (isAnother && deck === main) change.show(place.change);
    if (isAnother && piece?.is_unheard) hear(piece);
  });
  one("#empty").hidden = Boolean(main.piece);
  library.draw();
}

async function open(piece, { keepsForm = false, kept = {} } = {}) {
  if (piece.view !== location.pathname) return location.assign(`${piece.view}?piece=${piece.id}`);
  if (piece.id !== place.piece) {
    // Back then finds the piece that is being left beside its own form. Any draft goes on to the next one.
    if (hasForm(main.piece)) remember({ ...place, compose: main.piece.form, isDraft: false });
    place = { ...place, piece: piece.id, beside: place.beside === piece.id ? place.piece : place.beside, change: kept };
    remember(place, { isNew: true });
  }
  await showPieces();
  if (!keepsForm) offerForm();
  main.root.scrollIntoView({ block: "nearest" });
}

/** Fill the form as it was for the open piece, unless that would lose a draft. */
function offerForm() {
  if (!place.isDraft && hasForm(main.piece)) useForm(main.piece.form);
}

function useForm(values) {
  compose.show(values);
  update({ compose: values, isDraft: false });
}

function hear(piece) {
  post(`pieces/${piece.id}/hearing`).then((work) => works.watch(work, { isHearing: true }), (error) => say(error.message));
}

const act = attempt(async (id, action, fields) => {
  await post(`pieces/${id}/${action}`, fields);
  if (action === "erase") forgetUnless((other) => other !== id);
  await library.refresh(); // first, as Back asks the library whether a piece is still there
  await showPieces();
});

const compare = attempt(async (id) => {
  update({ beside: id });
  await showPieces();
  if (id) beside.root.scrollIntoView({ block: "nearest" });
});

function linkTo(piece) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    attempt(open)(piece);
  };
  return html("a", { href: `${piece.view}?piece=${piece.id}`, title: piece.name, "data-key": `open-${piece.id}`, onclick }, piece.name);
}

function mainTools(piece) {
  const rename = async () => {
    const name = await editInPlace(one(".name", main.root), piece.name, "Name");
    if (name !== null && name !== piece.name) await act(piece.id, "rename", { name });
    one("[data-key=rename]").focus();
  };
  const reuse = () => useForm({ ...piece.form, seed: piece.form_seed });
  const download = (label, part) => html("a", { class: "button plain small", href: address(`pieces/${piece.id}/${part}`), download: "" }, label);
  const removal = piece.deleted ? "restore" : "delete";
  return [
    library.markButton(piece, act),
    piece.is_unheard && button("Listen for chords", () => hear(piece)),
    button("Rename", rename, { "data-key": "rename" }),
    hasForm(piece) && button("Reuse", reuse, { title: "Put its prompt, controls and seed in the form", "data-key": "reuse" }),
    piece.parent && button("Compare with parent", () => compare(piece.parent.id), { "data-key": "parent" }),
    download("Download", "file"),
    piece.has_record && download("Plan", "record"),
    button(piece.deleted ? "Restore" : "Delete", () => act(piece.id, removal), { "data-key": "removal" }),
  ];
}

function besideTools(piece) {
  return [
    library.markButton(piece, act),
    button("Switch", switchOver, { title: "Hear the other piece from the same place (X)", "data-key": "switch" }),
    button("Work on this", attempt(() => open(piece))),
    button("Close", () => compare(null)),
  ];
}

async function order(fields, kept) {
  const work = await post("work", fields);
  works.watch(work, { from: place.piece ?? null, change: JSON.stringify(place.change), kept });
  if (work.has_sketch && !compose.values().quiet) works.playSketch(work);
}

/** Open a result, unless the user has since turned to another piece or begun to change this one. */
async function onWorkEnd(work, memo) {
  if (work.state === "failed" && memo) say(`${work.title}: ${work.error}`);
  const wasPlaying = works.closeSketch(work.id);
  if (work.state !== "done") return;
  if (work.lane === "hearing") return showPieces();
  const [piece] = await Promise.all([fetchPiece(work.piece), library.refresh()]);
  const isUntouched = !Object.keys(place.change).length || memo?.change === JSON.stringify(place.change);
  if (!memo) return;
  if (!isUntouched || ![lastResult, memo.from].includes(place.piece ?? null)) return works.announce(linkTo(piece));
  lastResult = piece.id;
  await open(piece, { keepsForm: true, kept: memo.kept });
  if (wasPlaying || work.lane === "sketch") play(main.audio);
}

compose.form.addEventListener("input", () => update({ compose: compose.values(), isDraft: true }));
change.form.addEventListener("input", () => update({ change: change.values() }));

onSubmit(compose.form, attempt(async (action) => {
  const values = compose.values();
  await order({ ...values, action }, {});
  if (JSON.stringify(values) === JSON.stringify(compose.values())) update({ isDraft: false });
}));

onSubmit(change.form, attempt((action) => {
  const { edits, ...kept } = change.values();
  return order({ ...change.values(), action, piece: main.piece.id }, kept);
}));

window.onpopstate = attempt(({ state }) => {
  place = place.isDraft ? { ...state, compose: place.compose, isDraft: true } : state;
  update({ beside: library.has(place.beside) ? place.beside : null }); // it may have been erased since
  compose.show(place.compose);
  return showPieces();
});

one("[role=alert]").onclick = () => getSelection().isCollapsed && say("");
change.attach(main);
library.attach({ linkTo, act, compare, openId: () => place.piece });
uploads.attach((piece) => Promise.all([library.refresh(), piece && open(piece)]));
compose.show(place.compose);

await attempt(async () => {
  const { isLinked } = place;
  update({ isLinked: false });
  await library.refresh();
  if (!isLinked) forgetUnless(library.has); // the studio may have been started on another folder
  await showPieces();
  if (isLinked) offerForm();
})();
works.attach((work, memo) => onWorkEnd(work, memo).catch((error) => say(error.message)));
