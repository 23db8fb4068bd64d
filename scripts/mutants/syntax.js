import { createHash } from 'node:crypto';
import { parse } from '@babel/parser';

export const hash = (...parts) => createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);

export const treeOf = (text) =>
  parse(text, {
    sourceType: 'module',
    plugins: ['typescript'],
    createParenthesizedExpressions: true,
    attachComment: false,
  }).program;

/** Every node under this one, in the order of the source, each with its `parent`. A skipped node hides its children. */
export function* nodesOf(parent, skips = () => false) {
  const children = Object.entries(parent).flatMap(([key, value]) => (key === 'parent' ? [] : value));
  for (const node of children.filter((child) => child?.type).sort((a, b) => a.start - b.start)) {
    node.parent = parent;
    if (skips(node)) continue;
    yield node;
    yield* nodesOf(node, skips);
  }
}

/** The last name in an expression: `status` for `record.status`, and `of` for `position.of(name)`. */
export const nameOf = (node) => node && (node.name ?? node.value ?? nameOf(node.property ?? node.callee));
