import { appendFile } from 'node:fs/promises';
import type { RunRecord } from '../../projections/record.js';
import { messageOf } from '../../util/message-of.js';
import { advisedRecord } from '../advice.js';
import type { RunFlags } from '../flags/run.js';
import { printJson, stderr, stdout, warn } from '../streams.js';
import { recordLines } from '../text/record.js';
import { colorsOf } from '../text/words.js';

async function print(record: RunRecord, { json, quiet }: RunFlags): Promise<void> {
  if (json) await printJson(advisedRecord(record));
  else if (!quiet) await stdout.lines([...(stdout.atLineStart ? [''] : ['', '']), ...recordLines(record)]);
  // If a reader such as `head` closed standard output, an unverified cleanup is still reported, on standard error.
  const needsStderr = stdout.closed
    ? record.cleanup.status !== 'verified'
    : quiet && !json && record.phase !== 'complete';
  if (needsStderr) await stderr.lines(['', ...recordLines(record, colorsOf(stderr))]);
}

async function addToJobSummary(record: RunRecord): Promise<void> {
  const file = process.env.GITHUB_STEP_SUMMARY;
  // This is only a warning, since a script written for GitHub Actions may also run on a laptop.
  if (!file) return warn('No job summary was written, since GITHUB_STEP_SUMMARY is not set.');
  const { jobSummary } = await import('../../views/job-summary.js');
  await appendFile(file, jobSummary(advisedRecord(record))).catch((error) =>
    warn(`No job summary was written: ${messageOf(error)}`),
  );
}

/** Prints a run's record, and adds it to the job summary if that was asked for. */
export async function conclude(record: RunRecord, flags: RunFlags): Promise<void> {
  if (flags.jobSummary) await addToJobSummary(record);
  await print(record, flags);
}
