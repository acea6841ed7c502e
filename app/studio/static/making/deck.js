// One open piece: what it is, its player and timeline, and the requested against the heard.

import { fill, html, keepingFocus, one } from "./dom.js";
import { address, request } from "./server.js";
import { GRADES, MARKS, Timeline } from "./timeline.js";

const LEAD_IN_SECONDS = 2; // a changed piece opens this long before its new part

export class Deck {
  piece = null;

  /** `toolsOf` gives a piece's buttons, and `linkTo` a link that opens another piece. */
  constructor(root, toolsOf, linkTo) {
    Object.assign(this, { root, toolsOf, linkTo, audio: one("audio", root), repeat: one(".repeat", root) });
    this.timeline = new Timeline(one(".chart", root), this.audio);
    this.repeat.onchange = () => (this.audio.loop = this.repeat.checked);
    this.audio.addEventListener("play", () => this.keepToRange());
    // A MIDI file or an upload is first turned into something that a browser plays.
    const status = (text) => fill(one(".sound", root), text);
    this.audio.onloadstart = () => status("Preparing the sound…");
    this.audio.onloadedmetadata = () => status("");
    this.audio.onerror = () =>
      request(this.audio.src).then(() => status("This browser cannot play it; download it."), (error) => status(error.message));
  }

  show(piece) {
    const isAnother = piece?.id !== this.piece?.id;
    this.piece = piece;
    this.root.hidden = !piece;
    if (!piece) return this.audio.pause();
    if (isAnother) {
      this.audio.src = address(`pieces/${piece.id}/sound`);
      this.audio.loop = this.repeat.checked = piece.is_loop;
    }
    const part = (name) => one(`.${name}`, this.root);
    fill(part("name"), piece.name, piece.deleted && html("small", {}, " (deleted)"));
    keepingFocus(part("tools"), () => fill(part("tools"), this.toolsOf(piece)));
    fill(part("facts"), piece.facts.join(" · "), piece.parent && [" · from ", this.linkTo(piece.parent)]);
    fill(part("words"), piece.prompt);
    fill(part("notes"), piece.notes.map((note) => html("li", {}, note)));
    fill(part("verdicts"), verdictRows(piece));
    this.timeline.show(piece.timeline, isAnother);
    if (isAnother && piece.timeline.span) this.timeline.seek(Math.max(piece.timeline.span.start - LEAD_IN_SECONDS, 0));
  }

  /** With Repeat on, go round the chosen range. */
  keepToRange() {
    const { range } = this.timeline;
    const time = this.audio.currentTime;
    if (this.repeat.checked && range && (time >= range.end || time < range.start - 0.05)) this.timeline.seek(range.start);
    cancelAnimationFrame(this.frame);
    if (!this.audio.paused) this.frame = requestAnimationFrame(() => this.keepToRange());
  }
}

/** Start a player. The browser may refuse before the first click, and its own button is then there to press. */
export const play = (audio) => audio.play().catch(() => {});

function verdictRows({ comparison, timeline }) {
  const cell = (text, title) => html("td", { "data-title": title }, text ?? "–");
  const verdict = ({ grade, reason }) =>
    html("td", { class: grade }, grade && [html("b", { "aria-hidden": "true" }, MARKS[grade]), ` ${GRADES[grade]}`, reason && `: ${reason}`]);
  const titles = timeline.has_request ? ["Requested", "Heard", "Match"] : ["Heard"];
  return [
    html("tr", {}, html("td"), titles.map((title) => html("th", { scope: "col" }, title))),
    comparison.map((row) => {
      const cells = timeline.has_request ? [cell(row.asked, titles[0]), cell(row.heard, titles[1]), verdict(row)] : cell(row.heard);
      return html("tr", {}, html("th", { scope: "row" }, row.label), cells);
    }),
  ];
}
