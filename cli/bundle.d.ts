/** Written by scripts/bundle.js, after tsc has run. */
declare module '#cli';
