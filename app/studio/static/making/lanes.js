// Placing labels along the timeline so that each is whole and none covers another.

const PADDING = 12;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 14px system-ui, sans-serif";

export const widthOf = (label) => Math.ceil(ruler.measureText(label).width) + PADDING;

/** Give each span its left edge, width and lane. One that is narrower than its label pushes the next down a lane. */
export function inLanes(spans, scale) {
  const ends = [];
  return spans.map((span) => {
    const left = span.start * scale;
    const width = Math.max((span.end - span.start) * scale, widthOf(span.label));
    const free = ends.findIndex((end) => end <= left + 0.5);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = left + width;
    return { ...span, left, width, lane };
  });
}

/** Return the pixels a second at which nine in ten of the spans have room for their labels. */
export function scaleToRead(spans) {
  const needs = spans.map((span) => widthOf(span.label) / (span.end - span.start)).sort((a, b) => a - b);
  return needs[Math.floor(0.9 * (needs.length - 1))] ?? 0;
}
