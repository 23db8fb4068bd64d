import type { EventObject, MachineContext, MetaObject, NonReducibleUnknown, StateMachine, StateSchema } from 'xstate';
import { type ChartEvent, type ChartValue, createChart } from './chart.js';
import type { RunGuard, Tag } from './region.js';
import type { ResourceGuard } from './resource/states.js';

/** The type of the chart whose resources have these names. */
export type RunChart<Name extends string = 'key' | 'host' | 'runner'> = StateMachine<
  MachineContext,
  { [Type in ChartEvent<Name>]: { readonly type: Type } }[ChartEvent<Name>],
  Record<never, never>,
  never,
  never,
  { type: RunGuard | ResourceGuard<Name>; params: undefined },
  never,
  { [Region in keyof ChartValue<Name>]: ChartValue<Name>[Region] },
  Tag,
  NonReducibleUnknown,
  NonReducibleUnknown,
  EventObject,
  MetaObject,
  StateSchema
>;

/** The default chart, with a key, a host and a runner. A misspelt state, event or tag does not compile. */
export const runChart: RunChart = createChart();
