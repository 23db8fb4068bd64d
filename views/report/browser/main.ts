// The report's script, which the build bundles. A run's timeline and chart are drawn when the run is first opened.

import { elapsed } from '../labels.js';
import type { Replay, Shared } from '../steps.js';
import { drawRegion } from './chart.js';
import { find } from './dom.js';
import { drawLanes } from './lanes.js';
import { startList } from './list.js';
import type { Run } from './run.js';

const shared: Shared = JSON.parse(document.body.dataset.shared ?? '');

function read(section: HTMLElement): Run {
  const { regions, steps }: Replay = JSON.parse(section.dataset.replay ?? '');
  section.removeAttribute('data-replay');
  const lookedUp = regions.map(([index, tone]) => ({ name: '', states: [], ...shared.regions[index], tone }));
  return { regions: lookedUp, steps, texts: shared.texts };
}

function describe({ regions, steps, texts }: Run, index: number): Record<string, string> {
  const [afterMs = 0, owner = -1, text = -1, meaning = -1, failed, ...moves] = steps[index] ?? [];
  const moved = moves.map(([lane, , to]) => `${regions[lane]?.name} → ${regions[lane]?.states[to]?.name}`);
  return {
    count: `Event ${index + 1} of ${steps.length}`,
    time: elapsed(afterMs),
    region: regions[owner]?.name ?? 'run',
    text: `${failed ? '✗ ' : ''}${texts[text]}`,
    meaning: `${texts[meaning]}.`,
    moves: moved.join(', '),
  };
}

function draw(article: HTMLElement): void {
  const section = article.querySelector<HTMLElement>('[data-replay]');
  if (section === null) return;
  const run = read(section);
  section.append(find<HTMLTemplateElement>(document, '#player').content.cloneNode(true));
  const slider = find<HTMLInputElement>(section, 'input');
  const views = [
    drawLanes(find(section, '.lanes'), run, show),
    ...run.regions.map((_, lane) => drawRegion(find(section, '.chart'), run, lane)),
  ];

  function show(wanted: number): void {
    slider.valueAsNumber = wanted + 1;
    const index = slider.valueAsNumber - 1;
    const said = describe(run, index);
    for (const field of article.querySelectorAll<HTMLElement>('[data-field]')) {
      field.textContent = said[field.dataset.field ?? ''] ?? '';
    }
    const spoken = [said.count, said.time, said.region, said.text, said.moves].filter(Boolean).join(', ');
    slider.ariaValueText = spoken;
    // A slider with the focus is read out by itself.
    if (article.contains(document.activeElement) && document.activeElement !== slider) {
      find(article, '.spoken').textContent = spoken;
    }
    for (const view of views) view(index);
  }

  slider.max = String(run.steps.length);
  slider.addEventListener('input', () => show(slider.valueAsNumber - 1));
  // A click anywhere in the replay gives it the focus, and the keys then work as they do on the slider.
  section.addEventListener('keydown', (event) => {
    const now = slider.valueAsNumber - 1;
    const wanted = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: run.steps.length - 1 }[event.key];
    const hasOwnKeys = (event.target as Element).matches('input, pre');
    if (wanted === undefined || hasOwnKeys || event.altKey || event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    show(wanted);
  });
  const failures = run.steps.flatMap((step, index) => (step[4] ? [index] : []));
  find(section, '[data-failure]').hidden = failures.length === 0;
  article.addEventListener('click', ({ target }) => {
    const { by, failure, step } = (target as Element).closest('button')?.dataset ?? {};
    const now = slider.valueAsNumber - 1;
    if (by) show(now + Number(by));
    if (failure) show(failures.find((index) => index > now) ?? failures[0] ?? now);
    if (step === undefined) return;
    show(Number(step));
    slider.focus({ preventScroll: true });
    section.scrollIntoView();
  });
  const list = (): void => {
    const lines = run.steps.map((_, index) => {
      const { time = '', region = '', text, moves } = describe(run, index);
      return `${String(index + 1).padStart(5)} ${time.padStart(11)}  ${region.padEnd(9)}  ${text}${moves && `  (${moves})`}`;
    });
    find(section, '.log pre').textContent = lines.join('\n');
  };
  find(section, '.log').addEventListener('toggle', list, { once: true });
  show(run.steps.length - 1);
}

for (const article of document.querySelectorAll<HTMLElement>('article.run')) draw(article);
const filter = document.querySelector<HTMLInputElement>('#filter');
if (filter !== null) startList(filter, draw);
