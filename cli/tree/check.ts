import type { Command } from 'commander';
import { addRunFlags } from '../flags/run.js';
import { lazilyWithDefaults } from './lazily.js';

const hostFlags = ['backend', 'isolate', 'network', 'image', 'memory', 'cpus', 'user', 'param'];

export function addCheckCommand(program: Command): void {
  addRunFlags(program.command('check'), (name) => hostFlags.includes(name))
    .description("try a backend's host on your own account; it first says what it will create")
    .option('--yes', 'go on without asking')
    .option('--json', 'as JSON')
    .action(lazilyWithDefaults(async () => (await import('../commands/check.js')).check));
}
