import { appendFile } from 'node:fs/promises';
import type { RunRecord } from '../../projections/record.js';
import { messageOf } from '../../util/message-of.js';
import type { RunFlags } from '../flags/run.js';
import { printJson, stderr, stdout, warn } from '../streams.js';
import { recordLines } from '../text/record.js';
import { colorsOf } from '../text/words.js';

async function print(record: RunRecord, { json, quiet }: RunFlags): Promise<void> {
  if (json) await printJson(record);
  else if (!quiet) await stdout.lines([...(stdout.atLineStart ? [''] : ['', '']), ...recordLines(record)]);
  // A reader that left early, such as `head`, must not take the news of an open resource with it.
  const isUnsaid = stdout.closed ? record.cleanup.status !== 'verified' : quiet && !json && record.phase !== 'complete';
  if (isUnsaid) await stderr.lines(['', ...recordLines(record, colorsOf(stderr))]);
}

async function addToJobSummary(record: RunRecord): Promise<void> {
  const file = process.env.GITHUB_STEP_SUMMARY;
  // The same script runs on a laptop too.
  if (!file) return warn('No job summary was written, since GITHUB_STEP_SUMMARY is not set.');
  const { jobSummary } = await import('../../views/job-summary.js');
  await appendFile(file, jobSummary(record)).catch((error) => warn(`No job summary was written: ${messageOf(error)}`));
}

/** Gives a run's record to everyone who asked for it. */
export async function conclude(record: RunRecord, flags: RunFlags): Promise<void> {
  if (flags.jobSummary) await addToJobSummary(record);
  await print(record, flags);
}
