export type { Backend } from './backends/backend.js';
export type {
  ExecResult,
  ExecSpec,
  FileRead,
  Host,
  OutputChunk,
  OutputPage,
  Session,
  TaskSpec,
} from './backends/host.js';
export type { CallContext, Capture, Page, Provider, Query, Secrets, SharedProvider } from './backends/provider.js';
export { type Controller, createController } from './controller/controller.js';
export type { StartedRun } from './controller/driving/attempts.js';
export type { CleanupReport } from './controller/operations/cleanup.js';
export type { SweepReport } from './controller/operations/sweep.js';
export type { RunRequest, Sandbox, TaskFunction } from './controller/requests/request.js';
export type { Alert, ControllerOptions, RunOptions, Validator } from './controller/runtime/options.js';
export { CloseoutError, type ErrorCode, type FailureKind, ProviderError } from './events/errors.js';
export type { RunEvent } from './events/event.js';
export type { Observer } from './events/observer.js';
export type { FileEntry, Handshake, Pin, ProcessResult, Report, Staged } from './events/report.js';
export type { Input } from './events/request.js';
export type { Intent, Json, Labels, Params, Resource, Snapshot } from './events/resource.js';
export type { ResourceRecord, RunRecord } from './projections/record.js';
export type { LogEvent } from './stores/codec.js';
export type { Blobs, Store } from './stores/store.js';
export type { Clock } from './util/clock.js';
