export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** Measures each side once in each round, after one round to warm up, so that the machine's load hits both alike. */
export async function interleaved(rounds, ours, baseline) {
  const pairs = [];
  for (let round = 0; round <= rounds; round++) pairs.push([await ours(), await baseline()]);
  pairs.shift();
  return { ours: median(pairs.map(([value]) => value)), baseline: median(pairs.map(([, value]) => value)) };
}

/** Keeps so many calls of `work` going for this long, and gives their number in a second. */
export async function perSecond(work, { concurrency, forMs }) {
  const startedAt = performance.now();
  let done = 0;
  const loop = async () => {
    for (; performance.now() - startedAt < forMs; done++) await work();
  };
  await Promise.all(Array.from({ length: concurrency }, loop));
  return done / ((performance.now() - startedAt) / 1000);
}

/** One line of the result. The figure is ours over the baseline, or ours alone where there is none. */
export function figure(name, { ours, baseline = null, unit, atLeast, atMost }) {
  const value = baseline === null ? ours : ours / baseline;
  const holds = atLeast === undefined ? value <= atMost : value >= atLeast;
  return { name, unit, ours, baseline, value, target: { atLeast, atMost }, holds };
}
