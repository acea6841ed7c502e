import { all, ask } from "./page.js";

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
