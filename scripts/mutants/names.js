// Which strings are names, such as states and statuses, and which other names are of the same kind.
import { nameOf, nodesOf, treeOf } from './syntax.js';

const literalOf = (type) => (type?.literal?.type === 'StringLiteral' ? [type.literal.value] : []);
const literalsOf = (type) => (type?.types ?? [type]).flatMap(literalOf);

/** The lists of values in these pairs of a key and a value, one for each key. */
function grouped(pairs) {
  const groups = new Map();
  for (const [key, value] of pairs) groups.set(key, [...(groups.get(key) ?? []), value]);
  return groups;
}

/** A union's own strings, and the strings of each field that tells its members apart. */
function unionKinds(union) {
  const fields = union.types
    .flatMap(({ members = [] }) => members)
    .flatMap(({ key, typeAnnotation }) =>
      literalsOf(typeAnnotation?.typeAnnotation).map((name) => [nameOf(key), name]),
    );
  return [literalsOf(union), ...grouped(fields).values()];
}

const isState = ({ type, value }) =>
  type === 'ObjectProperty' && value.properties?.some(({ key }) => nameOf(key) === 'description');

function kindsIn(text) {
  const nodes = [...nodesOf(treeOf(text))];
  const table = nodes.find(({ id }) => id?.name === 'eventTypes')?.init;
  const eventTypes = (table ? [...nodesOf(table)] : [])
    .filter(({ type, key }) => type === 'ObjectProperty' && key.value?.includes?.('.'))
    .map(({ key }) => [key.value.split('.')[0], key.value]);
  return [
    ...nodes.filter(({ type }) => type === 'TSUnionType').flatMap(unionKinds),
    ...grouped(eventTypes).values(),
    nodes.filter(isState).map(({ key }) => nameOf(key)),
  ];
}

/** The kinds that these sources declare: each union of strings, each region's event types, and each region's states. */
export const kindsOf = (texts) =>
  texts
    .flatMap(kindsIn)
    .map((kind) => [...new Set(kind)])
    .filter((kind) => kind.length > 1);

/** What a string is assigned to, compared with or passed to. */
function useOf(node) {
  const { parent } = node;
  if (parent.type === 'ObjectProperty') return nameOf(parent.key);
  if (parent.type === 'SwitchCase') return nameOf(parent.parent.discriminant);
  if (parent.type === 'CallExpression') return `${nameOf(parent)}(${parent.arguments.indexOf(node)})`;
  if (parent.type === 'BinaryExpression' || parent.type === 'AssignmentExpression') return nameOf(parent.left);
  return parent.parent && useOf(parent);
}

/**
 * For one file's string literals, a function from each to the other names of its kind. A name such as `failed` is in
 * several kinds. It gets the one that has most of the file's strings with the same use, and then most of all its strings.
 */
export function othersAmong(literals, kinds) {
  const byUse = grouped(literals.map((node) => [useOf(node), node.value]));
  const all = literals.map(({ value }) => value);
  const shared = (kind, names) => kind.filter((name) => names.includes(name)).length;
  return (node) => {
    const alike = byUse.get(useOf(node));
    const [kind = []] = kinds
      .filter((names) => names.includes(node.value))
      .sort((a, b) => shared(b, alike) - shared(a, alike) || shared(b, all) - shared(a, all) || a.length - b.length);
    return kind.filter((name) => name !== node.value);
  };
}
