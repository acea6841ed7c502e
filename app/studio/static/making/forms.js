// Reading and filling forms.

export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

export function fillForm(form, values) {
  for (const field of form.elements) {
    const value = values[field.name] ?? "";
    if (field.type === "checkbox") field.checked = Boolean(value);
    else if (field.options) field.selectedIndex = Math.max([...field.options].findIndex((each) => each.value === value), 0);
    else if (field.name) field.value = value;
  }
}

const REPEAT_MILLISECONDS = 1000;

/** Call `send` with the pressed button's action. A second Enter or a double click does not send it again. */
export function onSubmit(form, send) {
  let last = { at: -Infinity };
  form.onsubmit = (event) => {
    event.preventDefault();
    const action = event.submitter.value;
    const sent = JSON.stringify([action, valuesOf(form)]);
    const isRepeat = sent === last.sent && event.timeStamp - last.at < REPEAT_MILLISECONDS;
    last = { sent, at: event.timeStamp };
    if (!isRepeat) send(action);
  };
}
