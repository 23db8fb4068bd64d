import type { CommonFlags } from '../flags/run.js';
import { printJson } from '../streams.js';
import { withController } from '../workplace.js';

export function cleanup(flags: CommonFlags, runId: string | undefined): Promise<number> {
  return withController(flags, async (controller) => {
    const report = await controller.cleanup({ runId });
    await printJson(report);
    return report.ok ? 0 : 1;
  });
}
