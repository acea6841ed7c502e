import { all, say } from "./page.js";

const one = (selector) => document.querySelector(selector);
let latest = 0;

// The view is drawn from its address alone, and swapped in place. So Back cannot part the form from its results,
// and a step to another variant keeps the scroll, the click and the place in the sound.
async function show(address, { remembers = true, ...options } = {}) {
  const mine = ++latest;
  one("#dataset").ariaBusy = "true";
  const response = await fetch(address, options).catch(() => null);
  const text = await response?.text();
  if (mine !== latest) return;
  one("#dataset").ariaBusy = null;
  const page = new DOMParser().parseFromString(text ?? "", "text/html");
  if (!page.querySelector("#dataset")) return say(text ?? "The studio has stopped; start it again.");

  const before = one("#dataset");
  const kept = { x: scrollX, y: scrollY, list: one(".list")?.scrollTop, clips: one("#clips")?.scrollTop };
  const focused = selectorOf(document.activeElement);
  const sound = one("audio") && { time: one("audio").currentTime, isPlaying: !one("audio").paused };
  before.replaceWith(document.importNode(page.querySelector("#dataset"), true));
  const same = (selector, name) => one(selector) && one(selector).dataset[name] === before.querySelector(selector)?.dataset[name];
  const isSameTrack = same("#track", "source");
  if (remembers && !options.method) history.pushState(null, "", address);
  else if (response.redirected) history.replaceState(null, "", response.url);
  setUp();

  if (before.querySelector("#clicks")?.checked) one("#clicks")?.click();
  if (one(".list")?.firstElementChild?.href === before.querySelector(".list a")?.href) one(".list")?.scrollTo(0, kept.list);
  if (isSameTrack) {
    one("#clips").scrollTop = kept.clips;
    if (!options.method) copyTyped(before.querySelector("#correction"), one("#correction"));
    if (same(".player", "clip")) {
      one("audio").currentTime = (sound.time * one(".player").dataset.seconds) / before.querySelector(".player").dataset.seconds;
    }
    if (sound.isPlaying) play();
  }
  if (remembers) scrollTo(kept.x, kept.y);
  one(focused)?.focus({ preventScroll: true });
  say(page.querySelector("[role=alert]").textContent);
  if (!response.ok && options.method) one("#correction [role=status]")?.replaceChildren(`Not saved: ${one("[role=alert]").textContent}`);
}

function selectorOf(element) {
  const attribute = ["name", "href"].find((name) => element.hasAttribute(name));
  const within = element.parentElement?.closest("[id]")?.id;
  return attribute && within ? `#${within} [${attribute}="${CSS.escape(element.getAttribute(attribute))}"]` : "none";
}

function copyTyped(from, to) {
  for (const field of from && to ? all("input:not([type=hidden]), textarea", from) : []) {
    Object.assign(to.elements[field.name], { value: field.value, checked: field.checked });
  }
}

const play = () => one("audio").play().catch(() => {}); // a quick next step interrupts it

function setUp() {
  const [audio, picture] = [one(".player audio"), one(".player .timeline")];
  if (!audio) return;
  one("#clips").scrollTop = one("#clips [aria-current]").offsetTop - 60;
  const seconds = Number(one(".player").dataset.seconds);
  const line = picture.appendChild(document.createElementNS(picture.namespaceURI, "path"));
  Object.entries({ class: "curve", stroke: "#2fbf71", "stroke-width": 2 }).forEach((each) => line.setAttribute(...each));
  const follow = () => {
    line.setAttribute("d", `M${(900 * audio.currentTime) / seconds} 0v300`);
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.onplay = audio.onseeked = follow;
  picture.onclick = ({ clientX }) => {
    const { left, width } = picture.getBoundingClientRect();
    audio.currentTime = (seconds * (clientX - left)) / width;
  };
  one("#clicks").onchange = ({ target }) => {
    const { currentTime, paused } = audio;
    [audio.src, target.dataset.other] = [target.dataset.other, audio.src];
    audio.currentTime = currentTime;
    if (!paused) play();
  };
}

document.addEventListener("click", async (event) => {
  const { target } = event;
  if (target.id === "copy-caption") {
    const caption = one("#correction textarea");
    caption.value ||= caption.dataset.current;
    return caption.focus();
  }
  const link = target.closest("#dataset a") ?? target.closest("#clips tbody")?.querySelector("a");
  if (link?.pathname !== "/" || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const isTrack = link.matches(".list a");
  await show(link.href);
  const { top } = one("#track")?.getBoundingClientRect() ?? {};
  if (isTrack && (top < 0 || top > innerHeight / 2)) one("#track").scrollIntoView();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const [form, body] = [event.target, new URLSearchParams(new FormData(event.target, event.submitter))];
  if (form.method !== "post") show(`/?${new URLSearchParams([...body].filter(([, value]) => value))}`);
  else show(form.getAttribute("action"), { method: "POST", body });
});
document.addEventListener("change", ({ target }) => target.matches("[data-submit]") && target.form.requestSubmit());
window.addEventListener("popstate", () => show(location.href, { remembers: false }));
setUp();
