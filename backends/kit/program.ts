import { hash } from 'node:crypto';
import { readScript } from '../read-script.js';

const read = (name: string): string => readScript(new URL(`./scripts/${name}.sh`, import.meta.url));

// A container has these three parts too.
export const CLOCK_SCRIPT = read('clock');
export const PHASES_SCRIPT = read('phases');
export const COMMAND_SCRIPTS = CLOCK_SCRIPT + ['calls', 'processes', 'task', 'output', 'commands'].map(read).join('');

/** The one shell program that the kit runs in a sandbox. */
export const PROGRAM = Buffer.from(
  `${COMMAND_SCRIPTS}${PHASES_SCRIPT}${['setup', 'supervisor', 'files'].map(read).join('')}co_main "$@"\n`,
);
export const PROGRAM_SHA256 = hash('sha256', PROGRAM);
/** A newer controller puts its own program beside the one that an older supervisor still runs. */
export const PROGRAM_NAME = `kit-${PROGRAM_SHA256.slice(0, 16)}.sh`;

/** The two scripts that go in a command line, since they run before the program is there. */
export const LAUNCH = read('launch');
export const INSTALL = read('install');
