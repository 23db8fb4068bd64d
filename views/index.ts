export { type CloudEvent, cloudEvent } from './cloudevents.js';
export { mermaidDiagram } from './diagram.js';
export { machineSource } from './diagram-source.js';
export { jobSummary } from './job-summary.js';
export { htmlReport } from './report/index.js';
export type { ReportOptions } from './report/reported-run.js';
