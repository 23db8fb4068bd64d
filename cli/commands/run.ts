import { backendName } from '../config.js';
import type { RunFlags } from '../flags/run.js';
import { exitCodeOf } from '../run/exit-code.js';
import { Narrator } from '../run/narrator.js';
import { requestOf } from '../run/request.js';
import { Screen } from '../run/screen.js';
import { catchInterrupts } from '../signals.js';
import { printJson, stdout } from '../streams.js';
import { recordLines } from '../text/record.js';
import { inWorkplace } from '../workplace.js';

export function run(flags: RunFlags, argv: readonly string[]): Promise<number> {
  return inWorkplace(flags, async (place) => {
    const backend = await place.backend(backendName(place.config, flags.backend));
    const screen = new Screen(flags);
    const { onEvent, onProgress } = new Narrator(screen, flags.quiet ?? false);
    const { signal } = catchInterrupts();
    const options = { signal, onEvent, onProgress, onOutput: screen.output, out: flags.out };
    const record = await place.controller(backend).run(requestOf(flags, argv, backend), options);
    screen.stop();
    await (flags.json ? printJson(record) : stdout.lines(['', ...recordLines(record)]));
    return exitCodeOf(record);
  });
}
