import { Command, Option } from 'commander';
import { envFiles, type Variable, variables } from './env.js';
import {
  count,
  decimal,
  durationMs,
  localPath,
  many,
  micros,
  nonEmpty,
  type Pair,
  pairs,
  pathPairs,
  sizeBytes,
} from './values.js';

/** The flags that name where things are kept, which every command takes. */
export interface CommonFlags {
  readonly store?: string;
  readonly blobs?: string;
  readonly config?: string;
  readonly json?: boolean;
}

export interface PinFlags {
  readonly pinRuntime?: string;
  readonly pinTool?: readonly Pair[];
  readonly pinAsset?: readonly Pair[];
}

export interface RunFlags extends CommonFlags, PinFlags {
  readonly id?: string;
  readonly phase?: readonly Pair[];
  readonly finally?: string;
  readonly workdir?: string;
  readonly stdin?: boolean;
  readonly deadline?: number;
  readonly lifetime?: number;
  /** Only a session has it. */
  readonly idle?: number;
  readonly retry?: boolean;
  readonly source?: string;
  readonly tag?: readonly Pair[];
  readonly budget?: number;
  readonly enqueue?: boolean;
  readonly in?: string | false;
  readonly from?: string;
  readonly git?: boolean;
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
  readonly env?: readonly Variable[];
  /** The variables of every file, in order. */
  readonly envFile?: readonly Pair[];
  readonly secret?: readonly string[];
  readonly tempKey?: boolean;
  readonly artifact?: readonly string[];
  readonly optionalArtifact?: readonly string[];
  readonly expectSha256?: readonly Pair[];
  readonly validate?: readonly Pair[];
  readonly keepLinks?: boolean;
  readonly checkpoint?: 'always' | 'failure';
  readonly maxCheckpointBytes?: number;
  readonly out?: string;
  readonly maxArtifactBytes?: number;
  readonly maxArtifactTotalBytes?: number;
  readonly maxArtifactFiles?: number;
  readonly maxOutputBytes?: number;
  readonly backend?: string;
  readonly isolate?: boolean;
  readonly network?: string;
  readonly image?: string;
  readonly memory?: number;
  readonly cpus?: number;
  readonly user?: string;
  readonly mount?: readonly string[];
  readonly param?: readonly Pair[];
  readonly rate?: readonly Pair[];
  readonly with?: readonly string[];
  readonly quiet?: boolean;
  readonly inspect?: boolean;
  readonly jobSummary?: boolean;
}

/** The flags that cannot go with `--enqueue`. */
export const needDriver = ['out', 'inspect', 'jobSummary'];
export const hostFlagsHeading = 'Where it runs:';

export function addPinFlags(command: Command): Command {
  return command
    .option('--pin-runtime <id>', 'the runtime id that the handshake must give')
    .option('--pin-tool <name=version>', 'a tool version that it must give (repeatable)', pairs)
    .option('--pin-asset <path=sha256>', 'the digest of a file baked into the host (repeatable)', pathPairs);
}

function rates(text: string, earlier?: readonly Pair[]): Pair[] {
  const all = pairs(text, earlier);
  for (const [, amount] of all) micros(amount);
  return all;
}

function addEveryFlag(command: Command): Command {
  command
    .optionsGroup('The run:')
    .option('--id <id>', 'its id; the same id and request join the existing run')
    .option('--phase <name=command>', 'a named shell command to run first, in order (repeatable)', pairs)
    .option('--finally <command>', 'a shell command to run last, also after a failure', nonEmpty)
    .option('--workdir <dir>', 'the folder of the workspace to start in', nonEmpty)
    .option('--deadline <duration>', 'how long the task may take, such as 90s (default: 30m)', durationMs)
    .option('--lifetime <duration>', 'when the resources expire (default: 15m more)', durationMs)
    .option('--idle <duration>', 'end it after this long with no call (default: never)', durationMs)
    .option('--retry', 'run once more if the platform fails')
    .option('--source <text>', 'what the run is about, such as a commit')
    .option('--tag <name=value>', 'a label for the record (repeatable)', pairs)
    .option('--budget <amount>', 'the most that all runs in the store may cost together', micros)
    .addOption(new Option('--enqueue', 'leave the run to a worker, and print its id').conflicts(needDriver))
    .optionsGroup('What the task gets:')
    .option('--in <dir>', 'the folder to copy (default: this one, if it is in a git work tree)', localPath)
    .option('--no-in', 'copy nothing')
    .option('--from <run>', "start from that run's checkpoint", nonEmpty)
    .option('--git', 'give it a private copy of the git repository')
    .option('--include <glob>', 'also copy files that git ignores (repeatable)', many)
    .option('--exclude <glob>', 'leave files out (repeatable)', many)
    .option('-e, --env <name=value>', 'a variable, which is logged; a name alone takes yours (repeatable)', variables)
    .option('--env-file <file>', 'variables from a .env file, logged unless named by --secret (repeatable)', envFiles)
    .option('--secret <name>', 'pass on a variable of yours, unlogged (repeatable)', many)
    .option('--stdin', 'pass standard input on')
    .option('--temp-key', 'a fresh SSH key, with its path in CLOSEOUT_KEY_FILE')
    .optionsGroup('What is saved:')
    .option(
      '--artifact <path>',
      'a file, folder or glob that the task must leave; !GLOB leaves files out (repeatable)',
      many,
    )
    .option('--optional-artifact <path>', 'one that it may leave (repeatable)', many)
    .option('--expect-sha256 <path=sha256>', 'an artifact and the hash that it must have (repeatable)', pathPairs)
    .option('--validate <path=validator>', 'an artifact and its validator in the config (repeatable)', pathPairs)
    .option('--keep-links', 'save symlinks that stay inside the workspace, as links')
    .addOption(new Option('--checkpoint <when>', 'save the whole workspace, for --from').choices(['always', 'failure']))
    .option('--out <dir>', 'also copy the artifacts there', localPath)
    .option('--max-artifact-bytes <size>', 'for each file (default: 512MB)', sizeBytes)
    .option('--max-artifact-total-bytes <size>', 'for all files (default: 2GB)', sizeBytes)
    .option('--max-artifact-files <count>', 'how many files (default: 10000)', count)
    .option('--max-checkpoint-bytes <size>', 'for the checkpoint (default: 8GB)', sizeBytes)
    .option('--max-output-bytes <size>', 'how much output is kept for "logs" (default: 8MB)', sizeBytes)
    .optionsGroup(hostFlagsHeading)
    .option(
      '--backend <name>',
      'local (the default), docker, ssh, kubernetes, cloudflare, docker-sandboxes, e2b, or one from --config',
      nonEmpty,
    )
    .option('--isolate', 'local: run under bubblewrap')
    .option('--network <name>', 'none; or host, if isolated; or a network of the engine')
    .option('--image <image>', 'the image of a container or a rented sandbox')
    .option('--memory <size>', 'its memory limit', sizeBytes)
    .option('--cpus <number>', 'its CPU limit', decimal)
    .option('--user <user>', 'run the task as NAME, UID or UID:GID')
    .option('--mount <source:target[:ro]>', 'isolated or docker: show a cache or a toolchain (repeatable)', many)
    .option('--param <resource.key=value>', "a provider's own setting; JSON, or else text (repeatable)", pairs)
    .option('--rate <resource=amount>', 'what you pay for an hour, as in host=0.12 (repeatable)', rates)
    .option('--with <resource>', "one of the backend's optional resources (repeatable)", many);
  return addPinFlags(command)
    .optionsGroup('What is shown:')
    .option('--json', "print the record as JSON, and the task's output on standard error")
    .option('--quiet', "only the task's output; a record that is not complete goes to standard error")
    .option('--inspect', 'serve the run to the Stately inspector')
    .option('--job-summary', "add the record to the GitHub Actions job's summary");
}

/** The flags that commands which start or end a run choose from. A config can give a default for each. */
export function runOptions(): readonly Option[] {
  return addEveryFlag(new Command()).options;
}

export function addRunFlags(command: Command, isWanted = (name: string): boolean => name !== 'idle'): Command {
  for (const option of runOptions()) if (isWanted(option.name())) command.addOption(option);
  return command;
}
