import { CloseoutError } from '../events/errors.js';
import { limits } from '../events/limits.js';
import type { ResourceShape } from '../events/request.js';

const reserved = new Set(['task', 'artifacts', 'usage', 'run', 'resource', 'sweep', 'constructor']);

/** Checks that a set of resources can make a chart, and orders it so that each follows what it depends on. */
export function orderInventory<Shape extends ResourceShape>(resources: readonly Shape[]): Shape[] {
  const refuse = (problem: string): never => {
    throw new CloseoutError('bad-request', problem);
  };
  const byName = new Map(resources.map((shape) => [shape.resource, shape]));
  if (byName.size < resources.length) refuse('Two resources have the same name.');
  if (byName.size === 0) refuse('A run needs at least one resource.');
  if (byName.get('host')?.kind === 'shared')
    refuse('The resource called "host" runs the task, so it cannot be shared.');

  if (byName.size > limits.resources) refuse(`A run can have ${limits.resources} resources, not ${byName.size}.`);

  for (const name of byName.keys()) {
    if (/^[a-z][a-zA-Z0-9]{0,23}$/.test(name) && !reserved.has(name)) continue;
    refuse(
      `A resource cannot be called "${name}". Use up to 24 letters and digits, and not ${[...reserved].join(', ')}.`,
    );
  }

  const orderBy = (relation: 'dependsOn' | 'deleteAfter', verb: string): Shape[] => {
    const ordered = new Set<Shape>();
    const visit = (shape: Shape, path: readonly string[]): void => {
      const name = shape.resource;
      if (ordered.has(shape)) return;
      if (path.includes(name)) refuse(`Resources ${verb} each other in a circle: ${[...path, name].join(' → ')}.`);
      for (const other of shape[relation] ?? []) {
        const missing = `${name} ${verb.replace(' ', 's ')} ${other}, which does not exist.`;
        visit(byName.get(other) ?? refuse(missing), [...path, name]);
      }
      ordered.add(shape);
    };
    for (const shape of resources) visit(shape, []);
    return [...ordered];
  };
  orderBy('deleteAfter', 'wait for');
  return orderBy('dependsOn', 'depend on');
}
