import { itemsAndCheckpoint } from '../projections/artifacts.js';
import { causeWords, taskCause } from '../projections/cause.js';
import type { RecordedError, RunRecord } from '../projections/record.js';
import { plain } from './plain.js';
import {
  answersOf,
  itemStatus,
  lastRead,
  moment,
  resourceDetail,
  resourceNote,
  resourceStatus,
  runStatus,
  type Status,
  shortened,
  size,
} from './report/answers.js';
import { marks } from './report/labels.js';

// GitHub drops a summary over 1 MiB. Users' text has eight places in the tables' rows, and a character takes at
// most six bytes, so these bounds keep a summary under 800 kB.
const maxRows = 50;
const maxCharacters = 300;

/** Users' text as a code span, inside which GitHub makes no markup, link, mention or emoji. */
function code(text: string | null): string {
  if (text === null || text.trim() === '') return '';
  // Two backticks would end the span, and parsers disagree on whether `\\|` ends a table's cell.
  const safe = plain(shortened(text, maxCharacters)).replace(/`(?=`)|\\(?=\|)/g, (character) =>
    character === '`' ? '\\u0060' : '\\u005c',
  );
  return safe.includes('`') ? `\`\` ${safe} \`\`` : `\`${safe}\``;
}

const marked = ({ tone, text }: Status): string =>
  `${marks[tone]} ${tone === 'bad' || tone === 'warn' ? `**${text}**` : text}`;

function table<Item>(heads: string[], items: readonly Item[], cells: (item: Item) => string[]): string[] {
  if (items.length === 0) return [];
  const rows = [heads, heads.map(() => '---'), ...items.slice(0, maxRows).map(cells)];
  const lines = rows.map((row) => `| ${row.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`);
  const more = items.length > maxRows ? [`And ${items.length - maxRows} more, which are in the record.`] : [];
  return [lines.join('\n'), ...more];
}

/** A stable sort, so that a table which is cut short keeps what matters. */
function first<Item>(items: readonly Item[], matters: (item: Item) => boolean): Item[] {
  return items.toSorted((a, b) => Number(matters(b)) - Number(matters(a)));
}

/** Newest first, since the newest is the present cause. */
function errorsOf({ task, artifacts, cleanup }: RunRecord): (RecordedError & { readonly region: string })[] {
  return Object.entries({ task, artifacts, ...cleanup.resources })
    .flatMap(([region, { errors }]) => errors.map((error) => ({ ...error, region })))
    .reverse()
    .sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
}

/** A record as GitHub-flavoured Markdown, to append to `$GITHUB_STEP_SUMMARY`. Long tables and texts are cut short. */
export function jobSummary(record: RunRecord): string {
  const { runId, task, artifacts, cleanup, next } = record;
  const resources = first(
    Object.entries(cleanup.resources),
    ([, resource]) => resourceStatus(resource).tone !== 'good',
  );
  const cause = taskCause(record);
  const hasPhases = task.phases.length > 1 || task.failedPhase !== 'task';
  const blocks = [
    `### closeout run ${code(runId)}: ${marked(runStatus(record))}`,
    ...table(['Answer', 'Status', 'Detail'], answersOf(record), (answer) => [
      answer.title,
      marked(answer),
      answer.detail,
    ]),
    ...(task.failedPhase !== null && hasPhases ? [`Failed phase: ${code(task.failedPhase)}`] : []),
    ...(cause === undefined ? [] : [`Cause: ${code(causeWords(cause))}`]),
    ...(task.detail === null ? [] : [`Task: ${code(task.detail)}`]),
    ...table(['Next', 'For', 'Why'], next, ({ command, region, why, notBefore }) => [
      code(command),
      region,
      notBefore === null ? why : `${why} (not before ${moment(notBefore)})`,
    ]),
    ...table(
      ['Not restored', 'To restore it by hand'],
      resources.filter(([, { resting, manualRestore }]) => resting && manualRestore !== null),
      ([name, { manualRestore }]) => [name, code(manualRestore)],
    ),
    ...table(['Resource', 'Status', 'Id', 'Last read', 'Detail'], resources, ([name, resource]) => [
      name,
      marked(resourceStatus(resource)),
      resource.instance === null ? code(resource.id) : `${code(resource.id)} on ${code(resource.instance)}`,
      lastRead(resource),
      [resourceNote(resource, record), code(resourceDetail(name, resource))].filter(Boolean).join('; '),
    ]),
    ...table(
      ['Artifact', 'Status', 'Size', 'Detail'],
      first(itemsAndCheckpoint(artifacts), ({ status }) => status !== 'collected'),
      (item) => [
        item === artifacts.checkpoint ? 'The checkpoint' : code(item.path),
        marked(itemStatus(item)),
        item.bytes === null ? '' : size(item.bytes),
        code(item.detail),
      ],
    ),
    ...table(
      ['Failed call', 'At', 'Error', 'Resolved by'],
      first(errorsOf(record), ({ resolvedBy }) => resolvedBy === null),
      ({ region, call, at, message, resolvedBy }) => [
        `${region} ${call}`,
        moment(at),
        code(message),
        resolvedBy === null ? '**nothing**' : `\`${resolvedBy.type}\` at ${moment(resolvedBy.at)}`,
      ],
    ),
  ];
  // The blank lines keep it apart from whatever else the step writes to the file.
  return `\n${blocks.join('\n\n')}\n\n`;
}
