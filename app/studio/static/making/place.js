// Where the user is: the open pieces and both forms. It lives in the history entry, so a reload or Back finds it again.

const KEY = `intempo${location.pathname}`;

/** Return the place that this page was opened at. A link to the view with no piece goes on from the last visit. */
export function firstPlace() {
  const last = JSON.parse(localStorage.getItem(KEY)) ?? { compose: {}, change: {} };
  const piece = new URLSearchParams(location.search).get("piece");
  if (history.state) return history.state;
  return !piece || piece === last.piece ? last : { ...last, piece, beside: null, change: {}, isLinked: true };
}

export function remember(place, { isNew = false } = {}) {
  const url = location.pathname + (place.piece ? `?piece=${place.piece}` : "");
  history[isNew ? "pushState" : "replaceState"](place, "", url);
  localStorage.setItem(KEY, JSON.stringify(place));
}
