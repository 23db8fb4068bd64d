/** Adds an HTML element. Text is only ever set as text. */
export function add(parent: Element, tag: string, className = '', text = ''): HTMLElement {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

export function addSvg(
  parent: Element,
  tag: string,
  attributes: Readonly<Record<string, string | number>>,
): SVGElement {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return parent.appendChild(element);
}

/** An element that the page's template is known to have. */
export function find<Found extends HTMLElement>(root: ParentNode, selector: string): Found {
  return root.querySelector(selector) as Found;
}
