// Files that are chosen, or dropped on the page. Each goes into the library at once.

import { fill, one } from "./dom.js";
import { attempt, post } from "./server.js";

/** `onAdded` is called with the last piece that was taken. One bad file does not stop the others. */
export function attach(onAdded) {
  const send = attempt(async (files) => {
    const refusals = [];
    let piece;
    for (const file of files) {
      const form = new FormData();
      form.set("upload", file);
      fill(one("#library-foot"), `Reading ${file.name}…`);
      piece = await post("pieces", form).catch((error) => (refusals.push(error.message), piece));
    }
    await onAdded(piece);
    if (refusals.length) throw new Error(refusals.join("\n"));
  });
  one("#upload").onchange = ({ target }) => {
    send([...target.files]);
    target.value = ""; // so that the same file can be chosen again
  };
  document.ondragover = (event) => void (event.dataTransfer.types.includes("Files") && event.preventDefault());
  document.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    send([...event.dataTransfer.files]);
  };
}
