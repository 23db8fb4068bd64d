import { shapesOf } from '../../controller/requests/plan.js';
import { mermaidDiagram } from '../../views/diagram.js';
import { machineSource } from '../../views/diagram-source.js';
import { modelledBackend } from '../choose-backend.js';
import { loadConfig } from '../config.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { stdout } from '../streams.js';

interface DiagramFlags extends CommonFlags {
  readonly format?: 'mermaid' | 'xstate';
  readonly region?: string;
  readonly backend?: string;
}

export async function diagram(flags: DiagramFlags): Promise<number> {
  const { format, region } = flags;
  if (format === 'xstate' && region !== undefined) {
    throw badUsage("A region's guards read the other regions, so the machine comes whole. Leave out --region.");
  }
  const backend = await modelledBackend(await loadConfig(flags), flags.backend);
  const resources = backend && shapesOf(backend);
  const text = format === 'xstate' ? machineSource({ resources }) : mermaidDiagram({ resources, region });
  await stdout.lines([text.trimEnd()]);
  return 0;
}
