// Builds elements. Strings always become text nodes, so no name in the results can become markup.

// Lets a caller write `condition && child`.
const isGiven = (value) => value !== undefined && value !== null && value !== false;

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return parent;
}

// h("a.button", { href, onclick }, "text"): the attributes may be left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}
