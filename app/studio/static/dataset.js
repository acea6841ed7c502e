import { all } from "./page.js";

// A line follows the sound across its picture, and a click there moves it.
for (const player of all(".player")) {
  const [audio, picture] = [player.querySelector("audio"), player.querySelector(".timeline")];
  if (!audio || !picture) continue;
  const seconds = Number(player.dataset.seconds);
  const line = picture.appendChild(document.createElementNS(picture.namespaceURI, "rect"));
  line.classList.add("playhead");
  const follow = () => {
    line.setAttribute("x", (900 * audio.currentTime) / seconds);
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.onplay = audio.onseeked = follow;
  picture.onclick = (event) => {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    audio.currentTime = (seconds * x) / 900;
  };
  player.querySelector("[data-other]")?.addEventListener("change", ({ target }) => {
    const { currentTime, paused } = audio;
    [audio.src, target.dataset.other] = [target.dataset.other, audio.src];
    audio.currentTime = currentTime;
    if (!paused) audio.play();
  });
}

for (const choice of all("[data-submit]")) choice.onchange = () => choice.form.requestSubmit(choice.form.querySelector("[data-default]"));
