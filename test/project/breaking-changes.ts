// Compares two versions of the declarations, member by member. Plain assignability would not do: it misses a removed
// optional member and a method's narrowed argument, and it refuses a new event type.
//
// A value flows `in` when a program gives it to closeout, and `out` when closeout gives it to a program. Exported
// values flow out, and each parameter reverses the flow. So a `Store`, which `createController` takes, flows in, and
// the argument of its `append` flows out.
import { SymbolFlags, TypeFlags } from 'typescript/sync';
import { isOwn, withDeclarations } from './declarations.js';

/** A program only hands these back as closeout made them, so they may gain required members. */
const madeByCloseout = new Set([
  'Controller',
  'Due',
  'Proof',
  'RunEvent',
  'RunRecord',
  'RunSnapshot',
  'RunState',
  'Sandbox',
  'Stepped',
]);

const named = SymbolFlags.Class | SymbolFlags.Interface | SymbolFlags.TypeAlias;
const reversed = { in: 'out', out: 'in' };
const isObject = (type) => type.isObjectType() || type.isIntersectionType();
const isNothing = (type) => (type.flags & (TypeFlags.Null | TypeFlags.Undefined | TypeFlags.Void)) !== 0;
const isOptional = (property) => (property.flags & SymbolFlags.Optional) !== 0;
const nameOf = (type) => [type.getAliasSymbol(), type.getSymbol()].find((one) => isOwn(one) && one.flags & named)?.name;
const signaturesOf = (type) => [...type.getCallSignatures(), ...type.getConstructSignatures()];

function remembered(compute) {
  const known = new Map();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
}

class Comparison {
  breaks = new Set();
  #compared = new Set();

  constructor(checker) {
    this.checker = checker;
  }

  #typeOf = remembered((symbol) => this.checker.getTypeOfSymbol(symbol));

  /** A name that starts with `#` or `__@` is private or a symbol, and holds an id that differs between versions. */
  #propertiesOf = remembered(
    (type) => new Map(type.getProperties().flatMap((one) => (/^(__)?[#@]/.test(one.name) ? [] : [[one.name, one]]))),
  );

  /** What a value of this type can be. A generic type stands for its constraint. */
  #membersOf = remembered((type) => {
    if (type.isUnionType()) return type.getTypes().flatMap(this.#membersOf);
    if (!(type.flags & TypeFlags.Instantiable) || type.isTemplateLiteralType()) return [type];
    const constraint = this.checker.getBaseConstraintOfType(type);
    return constraint && constraint !== type ? this.#membersOf(constraint) : [this.checker.getUnknownType()];
  });

  /** The class or interface, such as `Promise`, of a type that is declared elsewhere. */
  #foreignOf = remembered((type) => {
    const symbol = type.getSymbol();
    return symbol?.flags & (SymbolFlags.Class | SymbolFlags.Interface) && !isOwn(symbol) ? symbol : undefined;
  });

  /** The type under any other key: that of an index signature, or of `{ [N in Name]: … }`. */
  #indexOf(type) {
    const parts = type.isIntersectionType() ? type.getTypes() : [type];
    const isOpen = (part) => part.isMappedType() && !this.#membersOf(part.getConstraintType()).every(isLiteral);
    const found = type.getStringIndexType() ?? parts.find(isOpen)?.getTemplateType();
    // `Record<string, never>` says only that there is nothing to read.
    return found?.flags & TypeFlags.Never ? undefined : found;
  }

  /** The member of a union that an object has become: of those whose tags agree, the one that is most alike. */
  #counterpart(object, candidates) {
    if (candidates.length === 1 && !this.#foreignOf(object)) return candidates[0];
    const likeness = (candidate) => {
      if (this.#foreignOf(object) || this.#foreignOf(candidate)) {
        const [one, other] = [object, candidate].map((type) => this.#foreignOf(type)?.name.replace('Readonly', ''));
        return one === other ? 1 : 0;
      }
      if (signaturesOf(object).length > 0) return Math.min(signaturesOf(candidate).length, 1);
      const [ours, theirs] = [object, candidate].map(this.#propertiesOf);
      const shared = [...ours.keys()].filter((name) => theirs.has(name));
      const differs = (name) => {
        const [tags, others] = [ours, theirs].map((properties) => this.#membersOf(this.#typeOf(properties.get(name))));
        return [...tags, ...others].every(isLiteral) && !tags.some((tag) => others.includes(tag));
      };
      if (shared.some(differs) || (shared.length === 0 && ours.size > 0)) return 0;
      return 1 + shared.length / (ours.size + theirs.size + 1);
    };
    const scores = candidates.map(likeness);
    return candidates.find((_, index) => scores[index] > 0 && scores[index] === Math.max(...scores));
  }

  #report(place, text) {
    this.breaks.add(`${place}: ${text}`);
  }

  types(before, after, given, outerPlace) {
    if (before === after) return;
    const name = nameOf(before);
    const place = name ?? outerPlace;
    const flow = madeByCloseout.has(name) ? 'out' : given;
    const key = `${before.id} ${after.id} ${flow}`;
    if (name || isObject(before)) {
      if (this.#compared.has(key)) return;
      this.#compared.add(key);
    }

    const [olds, news] = [before, after].map(this.#membersOf);
    const fits = (source, target) => this.checker.isTypeAssignableTo(source, target);
    const show = (type) => this.checker.typeToString(type);
    const kept = new Set();
    for (const old of olds) {
      const now = isObject(old) && (news.includes(old) ? old : this.#counterpart(old, news.filter(isObject)));
      if (now) {
        kept.add(now);
        if (old === before || (name && !nameOf(old))) this.#objects(old, now, flow, place);
        else this.types(old, now, flow, place);
      } else if (flow === 'in') {
        if (!news.some((one) => fits(old, one))) this.#report(place, `no longer takes ${show(old)}`);
      } else if (!isNothing(old) && !news.some((one) => fits(old, one) || fits(one, old))) {
        this.#report(place, `no longer gives ${show(old)}`);
      }
    }
    if (flow === 'in' || olds.every((old) => old.flags & TypeFlags.Void)) return;

    // A set of names, numbers or tagged objects may grow, as the event types do. Anything else would surprise its reader.
    const mayJoin = (type) =>
      isObject(type)
        ? olds.filter(isObject).length > 1
        : !type.isBooleanLiteralType() && isLiteral(type) && olds.some((old) => old.flags === type.flags);
    for (const now of news) {
      if (kept.has(now) || mayJoin(now) || olds.some((old) => fits(now, old))) continue;
      this.#report(place, `may now give ${show(now)}`);
    }
  }

  #objects(before, after, flow, place) {
    if (this.#foreignOf(before)) return this.#foreignObjects(before, after, flow, place);
    const [olds, news] = [before, after].map(this.#propertiesOf);
    const [oldIndex, newIndex] = [before, after].map((type) => this.#indexOf(type));
    for (const [name, old] of olds) {
      const now = news.get(name);
      if (!now) this.#report(`${place}.${name}`, 'is gone');
      else this.types(this.#typeOf(old), this.#typeOf(now), flow, `${place}.${name}`);
    }
    for (const [name, now] of flow === 'in' ? news : []) {
      const wasRequired = olds.has(name) && !isOptional(olds.get(name));
      if (!isOptional(now) && !wasRequired) this.#report(`${place}.${name}`, 'is now required');
    }
    if (oldIndex && newIndex) this.types(oldIndex, newIndex, flow, `${place}[key]`);
    else if (oldIndex) this.#report(`${place}[key]`, 'is gone');

    // New overloads may come before a released one, which stays last.
    const newSignatures = signaturesOf(after).reverse();
    for (const [index, old] of signaturesOf(before).reverse().entries()) {
      if (newSignatures[index]) this.#signatures(old, newSignatures[index], flow, place);
      else this.#report(place, 'can no longer be called');
    }
  }

  #foreignObjects(before, after, flow, place) {
    const [from, to] = (flow === 'in' ? [before, after] : [after, before]).map((type) => this.#foreignOf(type).name);
    if (from === `Readonly${to}`) this.#report(place, flow === 'in' ? 'must now be mutable' : 'is now read-only');
    if (!before.isTypeReference()) return;
    const [olds, news] = [before, after].map((type) => this.checker.getTypeArguments(type));
    for (const [index, old] of olds.entries()) this.types(old, news[index], flow, place);
  }

  #signatures(before, after, flow, place) {
    const [olds, news] = [before, after].map((signature) => signature.getParameters());
    const isRequired = (parameter) => {
      const node = parameter?.valueDeclaration.resolve();
      return node !== undefined && !node.questionToken && !node.dotDotDotToken;
    };
    for (const [index, old] of olds.entries()) {
      const at = `${place}(${index + 1})`;
      if (news[index]) this.types(this.#typeOf(old), this.#typeOf(news[index]), reversed[flow], at);
      else this.#report(at, 'is gone');
    }
    for (const [index, now] of flow === 'out' ? news.entries() : []) {
      if (isRequired(now) && !isRequired(olds[index])) this.#report(`${place}(${index + 1})`, 'is now required');
    }
    this.types(before.getReturnType(), after.getReturnType(), flow, `${place}()`);
  }

  exported(name, before, after) {
    if (!after) return this.#report(name, 'is gone');
    if (before.flags & SymbolFlags.Value) this.types(this.#typeOf(before), this.#typeOf(after), 'out', before.name);
    if (!(before.flags & SymbolFlags.Type)) return;
    const [olds, news] = [before, after].map((symbol) => [...(symbol.declarations[0].resolve().typeParameters ?? [])]);
    const needsMore = news.some(
      (parameter, index) => !parameter.defaultType && (!olds[index] || olds[index].defaultType),
    );
    if (needsMore || news.length < olds.length) this.#report(before.name, 'takes other type arguments');
    // A program can read any value that it has a type for, even one that it only ever gives to closeout.
    this.types(...[before, after].map((symbol) => this.checker.getDeclaredTypeOfSymbol(symbol)), 'out', before.name);
  }
}

function isLiteral(type) {
  return type.isLiteralType();
}

/** How the package in the folder `current` breaks programs written for the one in `released`. `f(2)` is f's second argument. */
export const breakingChanges = (released, current) =>
  withDeclarations([released, current], (checker, before, after) => {
    const comparison = new Comparison(checker);
    for (const [name, symbol] of before) comparison.exported(name, symbol, after.get(name));
    return [...comparison.breaks].sort();
  });
