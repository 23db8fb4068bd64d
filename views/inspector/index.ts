import type { InspectionEvent } from 'xstate';
import { CloseoutError, refuseUnknown } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import type { Observer } from '../../events/observer.js';
import { inspectInto } from './actors.js';
import { Backlog } from './backlog.js';
import { openBridge } from './bridge.js';

/** How to start an inspector. */
export interface InspectorOptions {
  /** On 127.0.0.1. By default, any that is free. */
  readonly port?: number | undefined;
  /** Keep the process alive until `close`. By default the inspector never holds it. */
  readonly keepAlive?: boolean | undefined;
  /** The page that draws the charts. Default `https://stately.ai/inspect`. */
  readonly viewerUrl?: string | undefined;
}

/** A bridge from this process to the Stately inspector in a browser. */
export interface Inspector {
  /** The page to open. It holds a token, and whoever has it can watch from this machine. */
  readonly url: string;
  /** Put it in a controller's `observers` to show that controller's runs and sessions as they happen. */
  readonly observer: Observer;
  /** Give it to `createActor` as `inspect`, to show your own machine and its runs. No context or payload is sent. */
  readonly inspect: (event: InspectionEvent) => void;
  /** Shows one run from all of its events, such as `controller.events(id)` or a simulation's `events`. */
  replay(events: readonly RunEvent[]): void;
  /** Sends open pages what they lack, for 2 s at most, and stops listening. */
  close(): Promise<void>;
}

function parseViewer(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return url;
  throw new CloseoutError('bad-request', `viewerUrl must be an http or https address, not ${JSON.stringify(text)}.`);
}

/** Serves runs to the Stately inspector, from loopback. It sends states, enums and counters, and no authored text. */
export async function startInspector(options: InspectorOptions = {}): Promise<Inspector> {
  refuseUnknown('startInspector', options, ['port', 'keepAlive', 'viewerUrl']);
  const { port = 0, keepAlive = false, viewerUrl = 'https://stately.ai/inspect' } = options;
  if (!Number.isInteger(port) || port < 0 || port > 65_535) {
    throw new CloseoutError('bad-request', "The inspector's port must be a whole number from 0 to 65535.");
  }
  const backlog = new Backlog();
  const { url, close } = await openBridge(backlog, { port, keepAlive, viewer: parseViewer(viewerUrl) });
  let replays = 0;

  const observer: Observer = (runId, history) => {
    for (const event of history) backlog.add(runId, event);
    return { event: (event) => backlog.add(runId, event), stopped: () => backlog.stop(runId) };
  };
  observer.parked = async (runId, eventsAfter) => {
    const events = await eventsAfter(backlog.actors.get(runId)?.seq ?? 0);
    for (const event of events) backlog.add(runId, event);
    if (events.length > 0) backlog.stop(runId);
  };

  return {
    url,
    close,
    observer,
    inspect: inspectInto(backlog),
    replay(events) {
      const [first] = events;
      if (
        first?.type !== 'run.requested' ||
        events.some(({ runId, seq }, at) => runId !== first.runId || seq !== at + 1)
      ) {
        throw new CloseoutError('bad-request', 'replay takes the events of one run, in order, from run.requested on.');
      }
      // Scenarios share a run id, and no run's id has a colon.
      const sessionId = `${first.runId}:${++replays}`;
      for (const event of events) backlog.add(sessionId, event);
      backlog.stop(sessionId);
    },
  };
}
