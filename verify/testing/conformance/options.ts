import type { Params } from '../../../events/resource.js';
import type { Probe } from './probes.js';

/** A failure that the suite turns on for a few calls. It always calls `end`. */
export interface Disruption {
  start(): unknown;
  end(): unknown;
}

interface CommonOptions {
  /** What a request would say to this provider, such as an image. */
  readonly params?: Params;
  /** The ids of the resources that this one depends on. */
  readonly dependencies?: Readonly<Record<string, string>>;
  /** Makes every call to the API fail. */
  readonly outage?: Disruption;
  /** How long to wait for something to show, such as a delete. Default 30 s. */
  readonly patienceMs?: number;
  /** How time passes, for an adapter on a virtual clock. */
  sleep?(ms: number): Promise<unknown>;
  /** The time in epoch milliseconds, for an adapter on a virtual clock. */
  now?(): number;
}

/** What `checkProvider` needs from you. A rule whose hook is missing is reported as not checked. */
export interface ProviderCheckOptions extends CommonOptions {
  /** Takes the adapter's permission away. */
  readonly denial?: Disruption;
  /** Makes deletes fail while reads still work. */
  readonly failDeletes?: Disruption;
  /** Lets a create take effect, and breaks the connection before its answer. */
  readonly loseCreateAnswers?: Disruption;
  /** Changes the resource, so that its revision moves on. */
  moveRevision?(id: string): unknown;
  /** How many resources overflow one page of a listing. The suite makes that many. */
  readonly pageOverflow?: number;
}

/** What `checkHost` needs from you. */
export interface HostCheckOptions extends ProviderCheckOptions {
  /** The command for each probe task, for a host that has no `sh`. */
  argv?(probe: Probe): readonly string[];
  /** The deadline of the tasks that must time out. Default 1 s. */
  readonly deadlineMs?: number;
}

/** What `checkSharedProvider` needs from you. The params must select a change that differs from the present state. */
export interface SharedCheckOptions extends CommonOptions {
  /** Makes restores fail while reads still work. */
  readonly failRestores?: Disruption;
  /** `start` changes the shared thing as someone else would, and `end` puts it back. */
  readonly foreignChange?: Disruption;
}

/** Each check takes the options of all three, so that one object can serve a whole backend. */
export const optionNames = [
  'params',
  'dependencies',
  'outage',
  'patienceMs',
  'sleep',
  'now',
  'denial',
  'failDeletes',
  'loseCreateAnswers',
  'moveRevision',
  'pageOverflow',
  'argv',
  'deadlineMs',
  'failRestores',
  'foreignChange',
] as const;
