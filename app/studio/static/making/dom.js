// Building elements. Text always goes in as text.

export const one = (selector, within = document) => within.querySelector(selector);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and anything empty is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (label, onclick, attributes = {}) =>
  html("button", { type: "button", class: "plain small", onclick, ...attributes }, label);

/** Redraw inside an element, and give the focus back to whatever takes the focused control's `data-key`. */
export function keepingFocus(element, redraw) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  redraw();
  if (key) one(`[data-key="${key}"]`, element)?.focus({ preventScroll: true });
}

/** Show a text field in place of an element. Resolves to what was typed, or to null after Escape. */
export function editInPlace(element, value, label) {
  const input = html("input", { class: "in-place", "aria-label": label, spellcheck: "false", value });
  input.style.cssText = element.style.cssText;
  element.before(input);
  element.hidden = true;
  input.focus();
  input.select();
  return new Promise((resolve) => {
    const finish = (result, keepsFocus) => {
      input.onblur = null;
      input.remove();
      element.hidden = false;
      if (keepsFocus) element.focus();
      resolve(result);
    };
    input.onblur = () => finish(input.value.trim(), false);
    input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
      event.preventDefault();
      finish(event.key === "Enter" ? input.value.trim() : null, true);
    };
  });
}

export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals);
  return `${Math.floor(rounded / 60)}:${rest < 10 ? "0" : ""}${rest}`;
}
