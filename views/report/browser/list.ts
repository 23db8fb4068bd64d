import { find } from './dom.js';

/** A word, a phrase in double quotes, or an exit code. */
const terms = /"([^"]*)"?|exit[ -]\d+|\S+/g;

function testOf(query: string, keywords: readonly string[]): (row: HTMLElement) => boolean {
  const wanted = Array.from(query.toLowerCase().matchAll(terms), ([term, quoted]) => {
    const word = quoted ?? term.replace(' ', '-');
    return { word, isState: quoted === undefined && (keywords.includes(word) || /^exit-\d+$/.test(word)) };
  });
  return (row) => {
    const text = `${row.firstElementChild?.textContent} ${row.dataset.words}`.toLowerCase();
    const states = row.dataset.states?.split(' ') ?? [];
    return wanted.every(({ word, isState }) => (isState ? states : text).includes(word));
  };
}

/** Makes the list of runs work: its filter, and a step in the browser's history for each row that is opened. */
export function startList(filter: HTMLInputElement, draw: (row: HTMLElement) => void): void {
  const rows = [...document.querySelectorAll<HTMLDetailsElement>('details.run')];
  const shortcuts = [...document.querySelectorAll<HTMLButtonElement>('[data-filter]')];

  function narrow(query: string): void {
    if (filter.value !== query) filter.value = query;
    const fits = testOf(query, filter.dataset.keywords?.split(' ') ?? []);
    for (const row of rows) row.hidden = !fits(row);
    for (const group of document.querySelectorAll<HTMLElement>('.group')) {
      group.hidden = group.querySelector('.run:not([hidden])') === null;
    }
    for (const button of shortcuts) button.ariaPressed = String(button.dataset.filter === query.trim());
    const shown = rows.filter(({ hidden }) => !hidden).length;
    find(document, '#shown').textContent = query.trim() === '' ? '' : `${shown} of ${rows.length} shown`;
  }
  filter.addEventListener('input', () => narrow(filter.value));
  for (const button of shortcuts) {
    button.addEventListener('click', () => narrow(button.ariaPressed === 'true' ? '' : (button.dataset.filter ?? '')));
  }

  // Each entry of the history holds the ids of the rows that are open in it.
  const openIds = (): string[] => rows.filter(({ open }) => open).map(({ id }) => id);
  function restore(): void {
    const linked = rows.find(({ id }) => `#${id}` === location.hash);
    const open: string[] = history.state ?? (linked ? [...openIds(), linked.id] : []);
    for (const row of rows) row.open = open.includes(row.id);
    if (linked?.hidden) {
      narrow('');
      linked.scrollIntoView();
    }
    history.replaceState(open, '');
  }
  for (const row of rows) {
    row.addEventListener('toggle', () => row.open && draw(row));
    find(row, 'summary').addEventListener('click', () => {
      const others = openIds().filter((id) => id !== row.id);
      if (row.open) history.replaceState(others, '', `#${others.at(-1) ?? ''}`);
      else history.pushState([...others, row.id], '', `#${row.id}`);
    });
  }
  addEventListener('popstate', restore);
  restore();
  // A browser puts back what was typed when the page is loaded again.
  addEventListener('pageshow', () => narrow(filter.value));
}
