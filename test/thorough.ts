/** Whether this is `npm run test:all`, which adds the variants of tests that do not fit in CI's 20 minutes. */
export const isThorough = process.env.CLOSEOUT_TEST_ALL === '1';

/** These variants of a test, if all are to run. */
export const ifThorough = <Variant>(...variants: Variant[]): Variant[] => (isThorough ? variants : []);
