// The form for a new piece. An empty control shows what the prompt implies, and one that is filled in overrides it.

import { all } from "../page.js";
import { one } from "./dom.js";
import { fillForm, valuesOf } from "./forms.js";
import { latestOnly, post } from "./server.js";

export const form = one("#compose");
const planned = one("#planned");
const controls = all("#controls input");
const askPlan = latestOnly((values) => post("plan", values));
let timer;
let lent; // the control that holds its implied value only so that it can be edited

export function values() {
  const typed = valuesOf(form);
  if (lent) delete typed[lent.name];
  return typed;
}

export function show(given) {
  lent = null;
  fillForm(form, given);
  if (given.avoid || given.lyrics) one("details", form)?.setAttribute("open", "");
  plan();
}

async function plan() {
  const implied = await askPlan(values()).catch((error) => ({ error: error.message }));
  planned.textContent = implied.error ?? implied.summary;
  planned.classList.toggle("wrong", Boolean(implied.error));
  if (!implied.error) for (const control of controls) control.placeholder = implied[control.name] ?? "";
}

for (const control of controls) {
  control.onfocus = () => {
    if (control.value) return;
    lent = control;
    control.value = control.placeholder;
    control.select();
  };
  control.oninput = () => (lent = null);
  control.onblur = () => {
    if (lent === control) control.value = "";
    lent = null;
  };
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(plan, 250);
});

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  one(".actions button", form).click();
});
