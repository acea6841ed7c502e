import { all, ask, say } from "./page.js";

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

// Enter would press the form's first button, and not the one beside the field.
for (const input of all("form[method=post] .row input")) {
  input.onkeydown = (event) => {
    const button = input.closest(".row").querySelector("button");
    if (event.key !== "Enter" || !button) return;
    event.preventDefault();
    button.click();
  };
}

for (const form of all("form[method=post]")) form.onsubmit = () => document.body.classList.add("working");
window.onpageshow = () => document.body.classList.remove("working");

// The controls show what the prompt implies. One is sent, and overrides the prompt, only once it has been edited.
const planned = document.querySelector("#planned");
if (planned) {
  const controls = all("[data-control]", planned);
  let latest = 0;
  async function plan() {
    const mine = ++latest;
    const typed = [...new FormData(planned)].filter(([, value]) => typeof value === "string");
    const implied = await (await ask(`/make/plan?${new URLSearchParams(typed)}`))?.json();
    if (!implied || mine !== latest) return;
    for (const control of controls) {
      if (!control.name && control !== document.activeElement) control.value = implied[control.dataset.control];
    }
  }
  let timer;
  planned.oninput = planned.onchange = ({ target, type }) => {
    if (target.dataset.control && type === "input") target.name = target.value.trim() ? target.dataset.control : "";
    clearTimeout(timer);
    timer = setTimeout(plan, 300);
  };
  const earlier = document.querySelector("[role=alert]").textContent;
  plan().then(() => earlier && say(earlier));
}
