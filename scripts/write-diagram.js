// Writes docs/diagram.md from the chart. Run it with `npx tsx scripts/write-diagram.js`.
import { realpathSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { conditionsOf, defaultResources, regionsOf } from '../machines/chart.js';
import { arrowsOf, labelOf, mermaidDiagram } from '../views/diagram.js';

const code = (text) => `\`${text}\``;

/** Padded as the formatter would pad it. */
function table(heads, rows) {
  const widths = heads.map((head, column) => Math.max(head.length, ...rows.map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [heads, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

function section(title, region, resources, note) {
  const { description, states } = regionsOf(resources)[region];
  const rows = Object.entries(states).map(([name, state]) => [
    [code(name), ...(state.tags ?? []).map((tag) => `(${tag})`)].join(' '),
    state.description,
    arrowsOf(name, state)
      .filter(({ target }) => target === name)
      .map((arrow) => code(labelOf(region, arrow)))
      .join(', '),
  ]);
  return [
    `## ${title}`,
    description,
    ...(note ? [note] : []),
    `\`\`\`mermaid\n${mermaidDiagram({ resources, region })}\`\`\``,
    table(['State', 'Meaning', 'Logged without a move'], rows),
  ];
}

export function diagramPage() {
  const withShared = [...defaultResources, { resource: 'staging', kind: 'shared', dependsOn: [] }];
  const guards = Object.entries(conditionsOf(defaultResources)).map(([name, condition]) => [
    code(name),
    Object.entries(condition)
      .map(([region, states]) => `${region} is ${states.map(code).join(' or ')}`)
      .join('; '),
  ]);
  const blocks = [
    '<!-- Generated. After a change to the chart, run: npx tsx scripts/write-diagram.js -->',
    '# The chart',
    `A run is one parallel state machine, with a region for the task, the artifacts, each resource and usage. This page is
generated from the chart that runs. \`closeout diagram\` prints the same pictures: see [views](views.md#the-diagram).`,
    `An arrow is an event, and a name in brackets is a [guard](#guards). A state with a thick green border is settled: its
region is done. One with a dashed amber border is resting: it cannot move until an operator or a worker acts.`,
    ...section('Task', 'task', defaultResources),
    ...section('Task, with no host', 'task', [{ resource: 'database', kind: 'owned', dependsOn: [] }]),
    ...section('Artifacts', 'artifacts', defaultResources),
    ...section(
      'An owned resource',
      'host',
      defaultResources,
      'The key, the runner and any resource that you add have the same region. Only the host is read while it is `present`.',
    ),
    ...section(
      'A shared resource',
      'staging',
      withShared,
      'Here a create is the change, a delete is the restore, and `gone` means that the baseline is back.',
    ),
    ...section('Usage', 'usage', defaultResources),
    '## Guards',
    'A guard reads only the states of other regions. These are for a key, a host that needs it, and a runner on the host.',
    table(['Guard', 'Holds when all of these do'], guards),
  ];
  return `${blocks.join('\n\n')}\n`;
}

if (realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  writeFileSync(new URL('../docs/diagram.md', import.meta.url), diagramPage());
}
