// The mutation operators. They are Stryker's, with the removal of a statement, a property or an element.
import { othersAmong } from './names.js';
import { hash, nameOf, nodesOf, treeOf } from './syntax.js';

const comparisons = {
  '<': ['<=', '>='],
  '<=': ['<', '>'],
  '>': ['>=', '<='],
  '>=': ['>', '<'],
  '===': ['!=='],
  '!==': ['==='],
};
const logical = { '&&': ['||'], '||': ['&&'], '??': ['&&'] };
const arithmetic = { '+': ['-'], '-': ['+'], '*': ['/'], '/': ['*'], '%': ['*'] };
const updates = { '+=': ['-='], '-=': ['+='], '??=': ['&&='], '++': ['--'], '--': ['++'] };
const operators = { ...comparisons, ...logical, ...arithmetic, ...updates };
const methods = new Map(Object.entries({ some: 'every', every: 'some', min: 'max', max: 'min' }));

const removable = /^(Expression|Return|Throw|Break|Continue)Statement$/;
const proseNames = ['description', 'detail', 'message', 'why'];

/** A type, an import, or a statement that only the compiler reads. A cast is code, since it has an expression inside. */
const isNotCode = ({ type, source, expression }) =>
  (type.startsWith('TS') && !type.endsWith('Expression')) ||
  Boolean(source) ||
  (type === 'ExpressionStatement' && expression.type === 'TSSatisfiesExpression');

/** Words for a reader: a text with a space in it, what is thrown, or what is kept under a name such as `detail`. */
function isProse(node) {
  if (node.type === 'StringLiteral') return /\w.* |\s.*\w/.test(node.value);
  if (node.type === 'TemplateLiteral') return node.quasis.some(({ value }) => value.raw.includes(' '));
  if (node.type === 'ConditionalExpression') return isProse(node.consequent) && isProse(node.alternate);
  if (node.type === 'ObjectProperty') return proseNames.includes(nameOf(node.key)) || isProse(node.value);
  if (node.type === 'ExpressionStatement') return proseNames.includes(nameOf(node.expression.left?.property));
  return node.parent?.type === 'ThrowStatement';
}

const isCondition = (node) =>
  (node.parent.test === node && node.parent.type !== 'SwitchCase') ||
  node.operator in comparisons ||
  node.operator === '&&' ||
  node.operator === '||';

/** The expressions that can stand for this one. */
function* replacements(node, textOf) {
  const { type, operator, left, right, argument, callee } = node;
  if (isCondition(node)) {
    // A loop whose condition is always true shows nothing but the time limit.
    if (!/^(For|While|DoWhile)Statement$/.test(node.parent.type)) yield 'true';
    yield 'false';
  }
  for (const other of operators[operator] ?? []) {
    const operand = (side) => (side.type === 'LogicalExpression' ? `(${textOf(side)})` : textOf(side));
    if (left) yield `${operand(left)} ${other} ${operand(right)}`;
    else yield node.prefix ? `${other}${textOf(argument)}` : `${textOf(argument)}${other}`;
  }
  if (operator === '!') yield textOf(argument);
  if (type === 'BooleanLiteral') yield String(!node.value);
  const method = callee?.property;
  if (methods.has(method?.name)) {
    const [text, at] = [textOf(node), method.start - node.start];
    yield text.slice(0, at) + methods.get(method.name) + text.slice(at + method.name.length);
  }
}

/** The edit that takes a statement, a property or an element away, if the node is one. */
function removal(node) {
  const { parent } = node;
  if (removable.test(node.type)) return { end: node.end, text: ';' };
  if (parent.type !== 'ObjectExpression' && parent.type !== 'ArrayExpression') return undefined;
  const siblings = parent.properties ?? parent.elements;
  return { end: siblings[siblings.indexOf(node) + 1]?.start ?? parent.end - 1, text: '' };
}

/**
 * Every mutant of one file. Its `id` comes from the file, the text before and after, and which occurrence of that edit
 * it is, so an edit elsewhere leaves it the same. `kinds` is from `kindsOf`.
 */
export function mutantsOf(file, source, kinds) {
  const nodes = [...nodesOf(treeOf(source), (node) => isNotCode(node) || isProse(node))];
  const names = nodes.filter((node) => node.type === 'StringLiteral' && node.parent.key !== node);
  const othersOf = othersAmong(names, kinds);
  const textOf = ({ start, end }) => source.slice(start, end);
  const oneLine = (text) => text.replace(/\s+/g, ' ');
  const counts = new Map();
  const nth = (...key) => counts.set(hash(key), (counts.get(hash(key)) ?? 0) + 1).get(hash(key));

  return nodes.flatMap((node) => {
    const from = oneLine(textOf(node));
    const mutant = (to, edit) => ({
      id: hash(file, from, to, nth(from, to)),
      file,
      line: node.loc.start.line,
      from,
      to,
      edit: { start: node.start, ...edit },
    });
    const texts = new Set(replacements(node, textOf));
    if (names.includes(node)) {
      // A name gets one replacement, picked by a hash, or the names would outnumber all other mutants.
      const occurrence = nth(from);
      const rank = (name) => hash(file, from, occurrence, name);
      const [other] = othersOf(node).sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
      if (other !== undefined) texts.add(`'${other}'`);
    }
    const removed = removal(node);
    return [
      ...[...texts].map((text) => mutant(oneLine(text), { end: node.end, text: `(${text})` })),
      ...(removed ? [mutant('', removed)] : []),
    ].filter(({ to }) => to !== from);
  });
}

export const mutated = (source, { edit }) => source.slice(0, edit.start) + edit.text + source.slice(edit.end);

/** A seeded shuffle in which no mutant's place among the others depends on which others there are. */
export const shuffled = (mutants, seed) =>
  mutants
    .map((mutant) => [hash(seed, mutant.id), mutant])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, mutant]) => mutant);
