/** The same fields, for code that fills in an object which it has just made. */
export type Writable<Value> = { -readonly [Key in keyof Value]: Value[Key] };
