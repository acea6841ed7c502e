// A piece's waveform or piano roll. Each is drawn in seconds, and stretches to its place.

import { html, svg } from "./dom.js";

const stretched = (viewBox, ...children) => svg("svg", { viewBox, preserveAspectRatio: "none" }, children);
const colour = (index) => `hsl(${(215 + 137 * index) % 360} 65% 55%)`;

/** Return the picture, the labels of its vertical axis with their heights from 0 to 1, and any legend. */
export const pictureOf = (shown) => (shown.parts ? pianoRoll(shown) : waveform(shown));

function waveform({ peaks }) {
  const top = Math.max(...peaks, 1);
  const edge = (sign) => peaks.map((peak, index) => `${index + 0.5},${sign * Math.max(peak, top / 150)}`);
  const outline = svg("polygon", { class: "wave", points: [...edge(-1), ...edge(1).reverse()].join(" ") });
  const decibels = `${Math.round(20 * Math.log10(top / 100))} dB`.replace("-", "−");
  return {
    drawing: stretched(`0 ${-1.15 * top} ${peaks.length} ${2.3 * top}`, outline),
    ticks: [[decibels, 0.07], ["Level", 0.5]],
  };
}

function pianoRoll({ parts, seconds }) {
  const pitches = [...new Set(parts.flatMap(({ notes }) => notes.map((note) => note[2])))];
  const [lowest, highest] = [Math.min(...pitches, 60) - 3, Math.max(...pitches, 60) + 3];
  const octaves = Array.from({ length: 11 }, (_, index) => 12 * index).filter((each) => each > lowest + 1 && each < highest - 1);
  const lines = octaves.map((pitch) => svg("path", { class: "octave", d: `M0 ${-pitch}H${seconds}` }));
  const stroke = ([start, length, pitch]) => `M${start} ${-pitch}h${Math.max(length - 0.01, 0.04).toFixed(3)}`;
  const notes = parts.map((part, index) => svg("path", { class: "part", stroke: colour(index), d: part.notes.map(stroke).join("") }));
  return {
    drawing: stretched(`0 ${-highest} ${seconds} ${highest - lowest}`, lines, notes),
    ticks: octaves.map((pitch) => [`C${pitch / 12 - 1}`, (highest - pitch) / (highest - lowest)]),
    legend: parts.map(({ name }, index) => html("span", {}, html("i", { style: `background: ${colour(index)}` }), name)),
  };
}
