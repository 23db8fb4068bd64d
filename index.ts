export type { Backend, HostlessBackend } from './backends/backend.js';
export type {
  CommandPage,
  CommandSpec,
  ExecResult,
  ExecSpec,
  FileListOptions,
  FileRead,
  Host,
  HostFeature,
  OutputChunk,
  OutputPage,
  Session,
  SessionCalls,
  StreamedFile,
  TaskSpec,
  WorkspaceRead,
} from './backends/host.js';
export type {
  CallContext,
  Capture,
  Page,
  Provider,
  ProviderTraits,
  Query,
  Secrets,
  SharedProvider,
} from './backends/provider.js';
export { type Controller, createController } from './controller/controller.js';
export type { StartedRun } from './controller/driving/attempts.js';
export type { ListOptions } from './controller/log/history.js';
export type { AuditReport } from './controller/operations/audit.js';
export type { CleanupOptions, CleanupReport } from './controller/operations/cleanup.js';
export type { ResumeOptions } from './controller/operations/decisions.js';
export type { PruneReport } from './controller/operations/prune.js';
export type { SweepOptions, SweepReport, SweptOrphan } from './controller/operations/sweep.js';
export type {
  AcquireRequest,
  ArtifactRequest,
  CommandResult,
  ExecOptions,
  OpenRequest,
  RunningCommand,
  RunRequest,
  Sandbox,
  SpawnOptions,
  TaskFunction,
} from './controller/requests/request.js';
export type {
  Alert,
  Candidate,
  ControllerOptions,
  RunOptions,
  SecretSource,
  Validator,
} from './controller/runtime/options.js';
export type { HeldResource, HeldResources } from './controller/sessions/acquire.js';
export type { FinishOptions, SandboxSession } from './controller/sessions/session.js';
export type { CallName, MissingReason } from './events/command.js';
export { CloseoutError, type ErrorCode, type FailureKind, ProviderError } from './events/errors.js';
export type { EventData, EventType, RunEvent } from './events/event.js';
export type { Observer, RunObserver } from './events/observer.js';
export type { FileEntry, Handshake, Pin, ProcessResult, Report, Staged } from './events/report.js';
export type { Input, Phase } from './events/request.js';
export type { Intent, Json, Labels, Params, Resource, Snapshot } from './events/resource.js';
export type { Orphan, SweepEvent } from './events/sweep-event.js';
export type {
  ArtifactItem,
  ArtifactsRecord,
  CleanupRecord,
  NextStep,
  Observation,
  RecordedError,
  Resolution,
  ResourceRecord,
  ResourceStatus,
  RunRecord,
  TaskRecord,
  UsageRecord,
  Verdict,
} from './projections/record.js';
export type { LogEvent } from './stores/codec.js';
export type {
  Admission,
  Append,
  AppendResult,
  Blobs,
  Entry,
  Head,
  HeadQuery,
  Lease,
  LogPage,
  Store,
  Summary,
} from './stores/store.js';
export type { Clock } from './util/clock.js';
