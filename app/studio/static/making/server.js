// Requests to the studio. A refusal becomes an Error with the studio's own message.

import { say } from "../page.js";

export const address = (path, query) => `${location.pathname}/${path}${query ? `?${new URLSearchParams(query)}` : ""}`;

export async function request(target, options) {
  const response = await fetch(target, options).catch(() => null);
  if (!response) throw new Error("The studio has stopped; start it again. Nothing on this page is lost.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (path, query) => (await request(address(path, query))).json();

export async function post(path, fields = {}) {
  const body = fields instanceof FormData ? fields : new URLSearchParams(fields);
  return (await request(address(path), { method: "POST", body })).json();
}

/** Wrap something that the user does, so that its error is shown and the last one is cleared. */
export const attempt = (action) => async (...given) => {
  say("");
  await Promise.resolve(action(...given)).catch((error) => say(error.message));
};

/** Wrap a question whose answer is worthless once it has been asked again. Such an answer never comes. */
export function latestOnly(ask) {
  let latest = 0;
  return async (...given) => {
    const mine = ++latest;
    const answer = ask(...given);
    await answer.catch(() => {});
    return mine === latest ? answer : new Promise(() => {});
  };
}
