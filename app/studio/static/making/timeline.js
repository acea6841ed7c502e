// A piece laid out in time: sections, bars, chords, its picture, and what was heard. A long piece scrolls.

import { all } from "../page.js";
import { chooseByKeys, chooseByPointer } from "./choosing.js";
import { clock, editInPlace, fill, html, keepingFocus, one } from "./dom.js";
import { inLanes, scaleToRead, widthOf } from "./lanes.js";
import { pictureOf } from "./picture.js";

const LANE_PIXELS = 26;
const END_PIXELS = 22; // room for the last time on the axis
const LEAST_BAR_PIXELS = 40;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600];
export const MARKS = { yes: "✓", close: "≈", no: "✗" };
export const GRADES = { yes: "matches", close: "close", no: "differs" };

export class Timeline {
  onChoose = null; // is given a range that the user chose, or null
  onEditChord = null; // is given a chord's cell and what was typed over it
  range = null;
  edits = [];

  constructor(root, audio) {
    this.audio = audio;
    this.gutter = html("div", { class: "gutter" });
    this.above = html("div");
    this.below = html("div");
    this.surface = html("div", { class: "surface", tabindex: 0, role: "application", "aria-label": "Timeline" });
    this.chosen = html("div", { class: "chosen", hidden: "" });
    this.playhead = html("div", { class: "cursor" });
    this.track = html("div", { class: "track" }, this.above, this.surface, this.below, this.chosen, this.playhead);
    this.scroller = html("div", { class: "scroller", tabindex: -1, onscroll: () => this.placeWindow() }, this.track);
    this.overview = html("div", { class: "overview", title: "The whole piece" });
    this.legend = html("p", { class: "key quiet" });
    fill(root, this.gutter, this.scroller, this.overview, this.legend);
    chooseByPointer(this, this.surface);
    chooseByKeys(this, this.surface);
    this.overview.onpointerdown = this.overview.onpointermove = (event) => event.buttons && this.scrollTo(event);
    audio.addEventListener("play", () => this.follow());
    audio.addEventListener("seeking", () => this.follow());
    new ResizeObserver(() => this.width !== this.scroller.clientWidth && this.draw()).observe(this.scroller);
  }

  show(shown, isAnother) {
    this.shown = shown;
    if (isAnother) {
      [this.edits, this.editing, this.scroller.scrollLeft] = [[], false, 0];
      this.picture = pictureOf(shown);
      this.showRange(null);
    }
    this.draw();
  }

  showRange(range) {
    this.range = range;
    this.chosen.hidden = !range;
    if (range) this.chosen.style.cssText = this.across(range);
  }

  showEdits(edits) {
    if (JSON.stringify(edits) === JSON.stringify(this.edits)) return;
    this.edits = edits;
    this.draw();
  }

  timeAt(clientX) {
    return Math.min(Math.max((clientX - this.track.getBoundingClientRect().left) / this.scale, 0), this.shown.seconds);
  }

  /** Return the range from the start of the bar at one time to the end of the bar at another. */
  wholeBars(start, end) {
    const [first, last] = [start, end].map((time) => this.shown.bars.findLast((bar) => bar.start <= time));
    return first ? { start: first.start, end: last.end, first: first.number, last: last.number } : { start, end };
  }

  seek(time) {
    this.audio.currentTime = time;
    this.reveal(time);
  }

  reveal(time) {
    const x = time * this.scale - this.scroller.scrollLeft;
    if (x < 0 || x > this.width - END_PIXELS) this.scroller.scrollLeft = time * this.scale - this.width / 10;
  }

  follow(before = null) {
    const time = this.audio.currentTime;
    const isInView = (each) => each * this.scale >= this.scroller.scrollLeft && each * this.scale <= this.scroller.scrollLeft + this.width;
    this.playhead.style.left = `${Math.min(time, this.shown.seconds) * this.scale}px`;
    // Someone who has scrolled away is left there.
    if (before === null || (isInView(before) && !isInView(time))) this.reveal(time);
    cancelAnimationFrame(this.frame);
    if (!this.audio.paused) this.frame = requestAnimationFrame(() => this.follow(time));
  }

  across({ start, end }) {
    return `left: ${start * this.scale}px; width: ${(end - start) * this.scale}px`;
  }

  draw() {
    this.isStale = this.editing; // drawing would take away the chord that is being typed
    if (!this.shown || this.editing) return;
    const { seconds, bars, sections, chords, heard, has_request: hasRequest } = this.shown;
    const cells = chords.map((cell) => ({ ...cell, ...this.edits.find((edit) => edit.start === cell.start), cell }));
    this.width = this.scroller.clientWidth;
    const overhang = Math.max(END_PIXELS, ...[cells.at(-1), heard.at(-1)].map((last) => (last ? widthOf(last.label) / 2 : 0)));
    const readable = Math.max((LEAST_BAR_PIXELS * bars.length) / seconds, scaleToRead(cells), scaleToRead(heard) / 2);
    this.scale = Math.max((this.width - overhang) / seconds, readable);
    const rows = {
      above: [
        sections.length && ["Section", this.labels(sections, "section")],
        bars.length && ["Bar", html("div", { class: "strip bars" }, bars.map((bar) => this.bar(bar)))],
        [hasRequest ? "Asked" : "Chords", this.labels(cells, "chord", (...given) => this.chordCell(...given))],
      ].filter(Boolean),
      below: [hasRequest && ["Heard", this.labels(heard, "heard")], ["Time", this.axis()]].filter(Boolean),
    };
    keepingFocus(this.track, () => ["above", "below"].forEach((side) => fill(this[side], rows[side].map(([, row]) => row))));
    this.track.style.width = `${seconds * this.scale + overhang}px`;
    this.surface.style.width = `${seconds * this.scale}px`;
    const fresh = this.shown.span && html("div", { class: "fresh", style: this.across(this.shown.span) }, html("span", {}, "new"));
    fill(this.surface, fresh, bars.map((bar) => html("div", { class: "barline", style: `left: ${bar.start * this.scale}px` })), this.picture.drawing);
    const title = ([name, row]) => html("div", { style: `height: ${row.offsetHeight}px` }, name);
    const ticks = this.picture.ticks.map(([label, height]) => html("span", { style: `top: ${100 * height}%` }, label));
    fill(this.gutter, rows.above.map(title), html("div", { class: "scale" }, ticks), rows.below.map(title));
    fill(this.legend, this.picture.legend);
    this.showRange(this.range);
    this.playhead.style.left = `${this.audio.currentTime * this.scale}px`;
    this.drawOverview(); // last, as it measures how far the track scrolls
  }

  bar(bar) {
    const verdict = bar.grade && html("b", { role: "img", "aria-label": GRADES[bar.grade] }, MARKS[bar.grade]);
    const fits = (bar.end - bar.start) * this.scale > LEAST_BAR_PIXELS * 0.7;
    const title = `Bar ${bar.number}${bar.grade ? `: ${GRADES[bar.grade]}` : ""}`;
    return html("div", { class: bar.grade, style: this.across(bar), title }, fits && [bar.number && `${bar.number}`, verdict]);
  }

  labels(spans, kind, cellOf = (attributes, { label }) => html("span", attributes, label)) {
    const placed = inLanes(spans, this.scale);
    const height = LANE_PIXELS * (1 + Math.max(0, ...placed.map(({ lane }) => lane)));
    const style = ({ left, width, lane }) => `left: ${left}px; width: ${width}px; top: ${lane * LANE_PIXELS}px`;
    const cells = placed.map((span, index) => cellOf({ class: kind, style: style(span) }, span, index));
    return html("div", { class: "strip", style: `height: ${height}px` }, cells);
  }

  chordCell(attributes, { label, cell }, index) {
    if (!this.onEditChord) return html("span", attributes, label);
    const onclick = async ({ currentTarget }) => {
      this.editing = true;
      const typed = await editInPlace(currentTarget, label, "Chord");
      this.editing = false;
      if (typed !== null && typed !== label) await this.onEditChord(cell, typed);
      if (this.isStale) this.draw();
    };
    // The chords are one stop for Tab, and the arrows move among them.
    const onkeydown = (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (move && !event.altKey) all(".chord", this.track)[index + move]?.focus();
    };
    const state = { class: `chord${label === cell.label ? "" : " edited"}`, tabindex: index ? -1 : 0, "data-key": index };
    const title = `Edit the chord at ${clock(cell.start, 1)}`;
    return html("button", { ...attributes, ...state, type: "button", title, onclick, onkeydown }, label || "·");
  }

  axis() {
    const step = TICK_SECONDS.find((seconds) => seconds * this.scale >= 56) ?? TICK_SECONDS.at(-1);
    const count = Math.floor((this.shown.seconds + 0.01) / step) + 1;
    const tick = (_, index) => html("span", { style: `left: ${index * step * this.scale}px` }, clock(index * step));
    return html("div", { class: "strip axis" }, Array.from({ length: count }, tick));
  }

  drawOverview() {
    const { seconds, sections, bars } = this.shown;
    const share = ({ start, end }) => `left: ${(100 * start) / seconds}%; width: ${(100 * (end - start)) / seconds}%`;
    this.overview.hidden = seconds * this.scale <= this.width;
    if (this.overview.hidden) return;
    fill(
      this.overview,
      this.picture.drawing.cloneNode(true),
      sections.map((section) => html("span", { style: share(section) }, section.label)),
      bars.map((bar) => bar.grade && html("i", { class: bar.grade, style: share(bar) })),
      html("div", { class: "window" }),
    );
    this.placeWindow();
  }

  placeWindow() {
    const { scrollLeft, clientWidth, scrollWidth } = this.scroller;
    const style = `left: ${(100 * scrollLeft) / scrollWidth}%; width: ${(100 * clientWidth) / scrollWidth}%`;
    one(".window", this.overview)?.setAttribute("style", style);
  }

  scrollTo({ clientX, pointerId }) {
    const { left, width } = this.overview.getBoundingClientRect();
    this.overview.setPointerCapture(pointerId);
    this.scroller.scrollLeft = ((clientX - left) / width) * this.scroller.scrollWidth - this.width / 2;
  }
}
