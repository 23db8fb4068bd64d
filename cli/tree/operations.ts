import { type Command, InvalidArgumentError, Option } from 'commander';
import { addPinFlags } from '../flags/run.js';
import { count, durationMs, localPath, many, micros, moment, nonEmpty, pairs } from '../flags/values.js';
import { lazily } from './lazily.js';

function address(text: string): { readonly port: number; readonly host?: string } {
  const [, name, ipv6, port] = /^(?:(?:([\w.-]*)|\[([\da-f:.]+)\]):)?(\d{1,5})$/i.exec(text) ?? [];
  if (!(Number(port) <= 65_535)) throw new InvalidArgumentError('Give a port, as in 8080, 0.0.0.0:8080 or [::1]:8080.');
  return { port: Number(port), host: name ?? ipv6 };
}

export function addOperatorCommands(program: Command): void {
  const decision = (flags: string, text: string): Option =>
    new Option(flags, text).conflicts(['dryRun', 'backend']).argParser(nonEmpty);
  program.commandsGroup('Operations:');
  program
    .command('cleanup [run]')
    .description('resume abandoned and resting runs, and sweep orphans; exits 1 if anything stays stuck')
    .option('--dry-run', 'say what would be done, and do nothing')
    .option('--backend <name>', 'also sweep this backend, such as docker', nonEmpty)
    .addOption(decision('--resolve-attempt <run|all>', 'retire an unanswered create that can no longer land'))
    .addOption(decision('--abandon-artifacts <run>', 'give up the unsaved artifacts, and delete the host'))
    .addOption(decision('--write-off <run>', 'close without proof a run that rests, or whose instance is gone'))
    .option('--reason <text>', 'why it is written off')
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/cleanup.js')).cleanup));
  program
    .command('audit')
    .description('check every hash chain and rebuild every record; exits 1 on a difference')
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/upkeep.js')).audit));
  program
    .command('prune')
    .description('remove the artifacts and output of old closed runs; the log stays')
    .requiredOption('--older-than <duration>', 'since their last event, such as 30d', durationMs)
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/upkeep.js')).prune));
  program
    .command('usage [run]')
    .description("total what runs cost, or record a closed run's bill")
    .option('--billed <amount>', "the run's bill, such as 0.07", micros)
    .option('--since <when>', 'only runs requested since then: so long ago, such as 30d, or a date', moment)
    .option('--until <when>', 'only runs requested before then', moment)
    .option('--tag <name=value>', 'only runs with this tag (repeatable: with all of them)', pairs)
    .option('--by-tag <name>', 'give a total for each value of this tag', nonEmpty)
    .option('--budget <amount>', 'also say how much of this is left', micros)
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/usage.js')).usage));
  program
    .command('worker')
    .description('drive queued runs from PostgreSQL, until SIGTERM')
    .option('--backend <name>', "take runs of this backend (repeatable; default: the config's, or local)", many)
    .option('--concurrency <count>', 'runs at once, for each backend (default: 64)', count)
    .option('--grace <duration>', 'how long runs may go on after SIGTERM (default: 20s)', durationMs)
    .option('--sweep-every <duration>', 'the pause between sweeps (default: 5m)', durationMs)
    .option('--budget <amount>', 'the budget that retries must fit', micros)
    .option('--health <[host:]port>', 'serve a health check over HTTP (default host: 127.0.0.1)', address)
    .action(lazily(async () => (await import('../commands/worker.js')).worker));
  program
    .command('move')
    .description("copy the store's history to PostgreSQL; the source stays as it is")
    .requiredOption('--to <url>', 'a postgres:// URL')
    .option('--to-blobs <dir|url>', 'where its artifacts and output go', localPath)
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/upkeep.js')).move));
  addPinFlags(program.command('self-test').requiredOption('--image <image>', 'the image'))
    .description("run an image's handshake with no network; exits 1 unless it fits the pin")
    .option('--user <user>', 'as NAME, UID or UID:GID')
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/self-test.js')).selfTest));
}
