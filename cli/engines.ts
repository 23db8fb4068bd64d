import type { Controller } from '../controller/controller.js';
import type { Workplace } from './workplace.js';

/** A controller that can drive this run. A container's engine is the one in the log, whatever DOCKER_HOST is now. */
export async function controllerFor(place: Workplace, runId: string): Promise<Controller> {
  const general = place.controller();
  const { backend, cleanup } = await general.record(runId);
  return backend === 'docker' ? place.controller(await place.backend(backend, cleanup.resources.host.scope)) : general;
}
