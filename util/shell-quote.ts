/** Text as one word of a POSIX shell command, in which nothing is expanded. */
export function shellQuote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
