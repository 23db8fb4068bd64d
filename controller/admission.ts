import { CloseoutError } from '../events/errors.js';
import type { Plan } from '../events/request.js';
import { reservationMicros } from '../projections/usage.js';
import type { Admission, AppendResult } from '../stores/store.js';
import type { ControllerOptions } from './options.js';

export function admissionFor({ inventory }: Plan, options: ControllerOptions): Admission {
  const maxUnconfirmed = options.maxUnconfirmedCreates ?? 0;
  return {
    scopes: [...new Set(inventory.map(({ scope }) => scope))],
    maxUnconfirmed: maxUnconfirmed === Infinity ? null : maxUnconfirmed,
    budgetMicros: options.budgetMicros ?? null,
  };
}

/** The error for an append that the store declined. */
export function refusal(
  result: Exclude<AppendResult, { status: 'committed' }>,
  plan: Plan,
  { budgetMicros }: ControllerOptions,
): CloseoutError {
  switch (result.status) {
    case 'conflict':
      return new CloseoutError('conflict', `Another driver has taken over run ${plan.labels.run}.`);
    case 'unconfirmed-create': {
      const [first] = result.runIds;
      return new CloseoutError(
        'admission-refused',
        `Run ${first} has an unconfirmed create in ${result.scope}, so new runs there are refused. ` +
          `Search again with "closeout cleanup ${first}", or retire the create once it cannot land with ` +
          `"closeout cleanup --resolve-attempt ${first}".`,
      );
    }
    case 'over-budget':
      return new CloseoutError(
        'admission-refused',
        `The run would reserve ${reservationMicros(plan)} micros, which the budget of ${budgetMicros} cannot cover. ` +
          'See "closeout usage", and close open runs, reconcile bills or raise the budget.',
      );
  }
}
