// One thing plays at a time, and two compared pieces share their place in time.

import { all } from "../page.js";
import { play } from "./deck.js";

/** Returns the function that switches from one deck to the other. */
export function attach(main, beside) {
  let heard = main;
  const other = (deck) => (deck === main ? beside : main);
  const switchOver = () => beside.piece && play(other(heard).audio);
  const pauseOthers = ({ target }) => {
    const deck = [main, beside].find(({ audio }) => audio === target);
    if (deck && !other(deck).audio.paused && other(deck).audio.currentTime < deck.piece.timeline.seconds) {
      target.currentTime = other(deck).audio.currentTime;
    }
    heard = deck ?? heard;
    for (const audio of all("audio")) if (audio !== target) audio.pause();
  };
  document.addEventListener("play", pauseOthers, true);
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
    if (event.key.toLowerCase() === "x") switchOver();
    if (event.key !== " " || event.target.matches("button, summary, audio") || !main.piece) return;
    event.preventDefault();
    const playing = all("audio").find((audio) => !audio.paused);
    if (playing) playing.pause();
    else play((heard.piece ? heard : main).audio);
  });
  return switchOver;
}
