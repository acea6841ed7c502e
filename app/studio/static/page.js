// What every view's script needs.

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function say(message) {
  const alert = document.querySelector("[role=alert]");
  alert.textContent = message;
  alert.hidden = !message;
}

export async function ask(address, options) {
  const response = await fetch(address, options).catch(() => null);
  say(!response ? "The studio has stopped; start it again." : response.ok ? "" : await response.text());
  return response?.ok ? response : null;
}

// A page that Back takes from memory may be out of date, or closed since by a listening test.
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
