// Carries values to the lifter (package lift) and its changes back. A request
// holds its arguments and every node that they reach; a reply, the result and the
// nodes that are new or changed.
(kit) => {
  const { parse, stringify } = JSON;
  const { keys, getPrototypeOf, getOwnPropertyNames, defineProperty } = Object;
  const { isArray } = Array;
  const { apply } = Reflect;
  const { Set, Map, Proxy } = globalThis;
  const getterOf = Object.prototype.__lookupGetter__, setterOf = Object.prototype.__lookupSetter__;
  const sourceOf = Function.prototype.toString;
  const maxList = 100000;

  // held gives the node of each value that only the lifter can work with.
  const held = kit.held = new WeakMap();

  const builtins = new Map();
  kit.nameBuiltins = () => {
    for (const name of "Array Boolean Date JSON Map Math Number Object RegExp Set String console isFinite isNaN parseFloat parseInt".split(" ")) {
      const owner = globalThis[name];
      for (const key of getOwnPropertyNames(owner)) {
        if (typeof owner[key] === "function") builtins.set(owner[key], name + "." + key);
      }
      builtins.set(owner, name);
    }
  };

  // A function of the program, called while probing, returns its site in place of running.
  const hooks = kit.hooks = { probing: false, probe: (site, count, access) => new Site(site, count, access) };
  const Site = kit.Site = class { constructor(site, count, access) { this.site = site; this.count = count; this.access = access; } };
  const anything = new Proxy(() => {}, {
    get: (_, key) => key === Symbol.iterator ? () => Array(16).fill(anything).values() : anything,
  });
  const probeArguments = Array(8).fill(anything);
  const siteOf = (f) => {
    const source = apply(sourceOf, f, []);
    if (getPrototypeOf(f) !== Function.prototype || /^class\b/.test(source) || !source.includes("$liop.probe(")) return;
    hooks.probing = true;
    try { return apply(f, undefined, probeArguments); } finally { hooks.probing = false; }
  };

  const poison = (number) => {
    const refuse = () => kit.ask("show", "", [made]);
    const made = new Proxy(() => {}, { get: refuse, set: refuse, has: refuse, ownKeys: refuse, apply: refuse, getPrototypeOf: refuse });
    held.set(made, { t: "poison", n: number });
    return made;
  };

  kit.ask = (op, name, args) => {
    const things = [], nodes = [], ids = new Map(), writable = [], unsent = {};

    const encode = (value) => {
      switch (typeof value) {
        case "number": return value - value === 0 ? value : [String(value)];
        case "string": case "boolean": return value;
        case "undefined": return [];
      }
      if (value === null) return null;
      let id = ids.get(value);
      if (id === undefined) ids.set(value, id = things.push(value) - 1);
      return [id];
    };

    // Two functions share a variable if a write through one shows through the other.
    const variable = (access, i) => {
      let value;
      try { value = access(i); } catch { return things.push(new Variable(access, i, [])) - 1; }
      if (access(i, true, unsent)) {
        const same = writable.find((id) => things[id].access(things[id].i) === unsent);
        access(i, true, value);
        if (same !== undefined) return same;
        writable.push(things.length);
      }
      return things.push(new Variable(access, i, [value])) - 1;
    };

    const describe = (thing) => {
      if (Object(thing) !== thing || thing === unsent) return { t: "other" };
      if (held.has(thing)) return held.get(thing);
      if (thing instanceof Variable) return { t: "variable", v: thing.value.map(encode) };
      if (builtins.has(thing)) return { t: "builtin", s: builtins.get(thing) };
      if (typeof thing === "function") thing = siteOf(thing) ?? unsent;
      if (thing instanceof Site) {
        const v = [];
        for (let i = 0; i < thing.count; i++) v.push(variable(thing.access, i));
        return { t: "function", n: thing.site, v };
      }
      if (thing === unsent || thing instanceof Promise) return { t: "other" };
      const proto = getPrototypeOf(thing), plain = proto === Object.prototype || proto === null;
      if (!plain && proto !== Array.prototype && [Array, Map, Set, Date].some((kind) => thing instanceof kind && proto !== kind.prototype)) return { t: "other" };
      if (isArray(thing) || ArrayBuffer.isView(thing)) {
        const rounds = !isArray(thing) && !(thing instanceof Float64Array);
        return thing.length > maxList ? { t: "other" } : { t: "array", n: +rounds, v: [...thing].map(encode) };
      }
      if (thing instanceof Map) return { t: "map", k: [...thing.keys()].map(encode), v: [...thing.values()].map(encode) };
      if (thing instanceof Set) return { t: "set", v: [...thing].map(encode) };
      if (thing instanceof Date) return { t: "date", v: [encode(thing.getTime())] };
      if (thing instanceof RegExp) return { t: "regexp", s: thing.source, k: [thing.flags] };
      const k = getOwnPropertyNames(thing);
      const hasSetter = (holder) => getOwnPropertyNames(holder).some((key) => apply(setterOf, holder, [key]));
      if (k.length !== keys(thing).length && !k.includes("constructor") || hasSetter(thing) || !plain && hasSetter(proto)) return { t: "other" };
      const v = k.map((key) => {
        const getter = apply(getterOf, thing, [key]);
        return encode(getter ? getter.poison ?? unsent : thing[key]);
      });
      return { t: "object", k, v, p: plain ? undefined : encode(proto) };
    };

    const request = { op, name, args: args.map(encode), nodes };
    for (let id = 0; id < things.length; id++) nodes.push(describe(things[id]));
    const reply = parse(kit.host("lift", stringify(request), new Error().stack));

    const decode = (v) => !isArray(v) ? v : v.length === 0 ? undefined : typeof v[0] === "string" ? Number(v[0]) : things[v[0]];
    for (const { id, t, s, n } of reply.nodes) {
      things[id] ??= t === "poison" ? poison(n) : makers[t === "view" ? s : t]();
      if (t === "view") kit.becomeView(things[id], s, n);
    }
    for (const { id, t, n, k = [], v = [] } of reply.nodes) {
      const thing = things[id];
      if (t === "variable") thing.access(thing.i, true, decode(v[0]));
      else if (t === "array" && isArray(thing)) thing.length = n;
      for (let i = 0; i < k.length; i++) setters[t](thing, decode(k[i]), decode(v[i]));
    }
    return decode(reply.args[0]);
  };

  class Variable { constructor(access, i, value) { this.access = access; this.i = i; this.value = value; } }

  const makers = { object: () => ({}), array: () => [], map: () => new Map(), set: () => new Set(), date: () => new Date(0) };
  const setters = {
    array: (array, i, value) => { array[i] = value; },
    map: (map, key, value) => map.set(key, value),
    set: (set, _, value) => set.add(value),
    date: (date, _, time) => date.setTime(time),
    object(object, key, value) {
      if (typeof value === "function" && held.has(value)) {
        const get = () => kit.ask("show", "", [value]);
        get.poison = value;
        defineProperty(object, key, { get, enumerable: true, configurable: true });
      } else {
        defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
      }
    },
  };
}
