// scripts/build-assets.js writes these modules, and the "imports" of package.json lead to them.

declare module '#report-script' {
  /** `report/browser/main.ts`, bundled. */
  const text: string;
  export default text;
}

declare module '#inspector-script' {
  /** `inspector/browser.ts`, bundled. */
  const text: string;
  export default text;
}
