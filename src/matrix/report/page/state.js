// All that the reader has chosen lives in the address's fragment, so a copied link opens the same view.

// These follow the reader from view to view; every other parameter belongs to one view.
const lasting = /^(budget|measure|slowdown|case-slowdown|targets|only\..*|theme)$/s;

const current = () => new URLSearchParams(location.hash.slice(1));

export const parameter = (name) => current().get(name) ?? undefined;
export const parameters = (name) => current().getAll(name);

// A list gives a parameter several times, and undefined removes it.
function fragment(query, changes) {
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const each of [value ?? []].flat()) query.append(name, each);
  }
  return `#${query}`;
}

export function linkTo(view, changes = {}) {
  const kept = [...current()].filter(([name]) => lasting.test(name));
  return fragment(new URLSearchParams([["view", view], ...kept]), changes);
}

// Records a choice that the view has already applied.
export function remember(changes) {
  history.replaceState(null, "", fragment(current(), changes));
  dispatchEvent(new Event("remembered"));
}

// Records a choice and draws the view again.
export function choose(changes) {
  remember(changes);
  dispatchEvent(new Event("chosen"));
}
