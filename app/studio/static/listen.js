import { all, ask } from "./page.js";

// A page that Back takes from memory may show old answers, or results that have been locked since.
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const ratings = document.querySelector("#ratings");
if (ratings) {
  const next = ratings.querySelector("button");
  let saving = Promise.resolve();
  const update = () => (next.disabled = all(".question", ratings).some((row) => !row.querySelector(":checked")));
  ratings.onchange = ({ target }) => {
    const body = new URLSearchParams({ ...ratings.dataset, question: target.name, rating: target.value });
    saving = saving.then(async () => {
      if (!(await ask("/listen/answer", { method: "POST", body }))) target.checked = false;
      update();
    });
  };
  next.onclick = () => saving.then(() => next.disabled || location.reload());
  update();
}
