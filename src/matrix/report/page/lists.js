export const distinct = (values) => [...new Set(values)];

export const sum = (values) => values.reduce((total, value) => total + value, 0);

// The first of the items with the least key.
export const leastBy = (items, key) => items.reduce((best, item) => (key(item) < key(best) ? item : best));

export const sortedBy = (items, key) => [...items].sort((a, b) => key(a) - key(b));

// A Map from each key to its items, in the order of first sight.
export function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return groups;
}
