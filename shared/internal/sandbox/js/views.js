// Makes env.records a view: an array with no rows, whose every use goes to the
// lifter. A view is a real array, object, Map or Set under a proxy for its
// prototype, so that one which a loop fills becomes a view in place.
(kit) => {
  const { ask, held, hooks, define, Site } = kit;
  const { setPrototypeOf, defineProperty } = Object;
  const { apply, construct } = Reflect;
  const { Set, Map, Proxy } = globalThis;

  const isView = (value) => held.get(value)?.t === "view";
  const misuse = (what) => ask("misuse", what, []);
  const show = (view) => ask("show", "", [view]);
  const forward = (name) => function (...args) { return ask("method", name, [this, ...args]); };
  const methods = (names) => Object.fromEntries(names.split(" ").map((name) => [name, forward(name)]));

  const prototype = (base, members, other) => new Proxy(base, {
    get: (_, key, view) => Object.hasOwn(members, key) ? members[key] : other(view, key),
    set: (_, key) => misuse(`writing ${String(key)}`),
    has: () => misuse("a built-in that reads each item"),
  });
  const common = { then: undefined, $liopCall: Object.prototype.$liopCall, [Symbol.toStringTag]: undefined };
  const unshown = { toJSON() { show(this); }, [Symbol.toPrimitive]() { show(this); } };

  const arrayMembers = {
    ...common, ...unshown, constructor: Array,
    ...methods("at concat entries every filter find findIndex findLast findLastIndex flat flatMap forEach includes indexOf " +
      "join lastIndexOf map pop push reduce reduceRight reverse shift slice some sort toReversed toSorted values"),
    // Only destructuring gets here: loops and spreads are rewritten.
    *[Symbol.iterator]() {
      for (let i = 0; i < 32; i++) yield this[i];
      misuse("reading it item by item");
    },
  };
  const isIndex = (key) => typeof key === "string" && /^(-?[\d.]+|NaN)$/.test(key);

  // A Set of anything but identifiers is its released values, except that its size is measured by itself.
  const itemsOf = (set) => ask("method", "values", [set]);
  const setMembers = {
    ...common, constructor: Set, ...methods("has add"),
    toJSON() { return itemsOf(this); },
    values() { const items = itemsOf(this); return isView(items) ? items : items.values(); },
    keys() { return this.values(); },
    forEach(f) { const items = itemsOf(this); isView(items) ? ask("method", "forEach", [this, f]) : items.forEach((item) => f(item, item, this)); },
    [Symbol.iterator]() { return itemsOf(this)[Symbol.iterator](); },
  };
  const releasedSet = (set, name) => (...args) => {
    const items = itemsOf(set), changes = name === "delete" || name === "clear";
    if (isView(items)) show(items);
    if (!changes) return new Set(items)[name](...args);
    held.delete(set);
    setPrototypeOf(set, Set.prototype);
    items.forEach((item) => set.add(item));
    return set[name](...args);
  };
  const sizeOf = (view) => ask("get", "", [view, "size"]);

  const prototypes = {
    array: prototype([], arrayMembers, (view, key) =>
      key === "$liopLength" ? ask("get", "", [view, "length"]) : isIndex(key) ? ask("get", "", [view, Number(key)]) : misuse(String(key))),
    set: prototype(Object.create(Set.prototype), setMembers, (view, key) =>
      key === "size" ? sizeOf(view) : key in Set.prototype ? releasedSet(view, key) : undefined),
    map: prototype(Object.create(Map.prototype), { ...common, ...unshown, constructor: Map, ...methods("keys values entries forEach get has") },
      (view, key) => key === "size" ? sizeOf(view) : show(view)),
    object: prototype({}, { ...common, ...unshown }, show),
  };

  // Whatever lists a view's own properties meets this one, and whatever trusts its length meets the proxy.
  const tripwire = { get() { show(this); }, enumerable: true, configurable: true };
  kit.becomeView = (thing, kind, number) => {
    if (kind === "array") {
      thing.length = 0;
      thing.length = 2 ** 30;
    } else if (kind === "set") {
      thing.clear();
    }
    if (kind !== "set") defineProperty(thing, "(rows)", tripwire);
    held.set(setPrototypeOf(thing, prototypes[kind]), { t: "view", n: number });
    return thing;
  };
  kit.records = kit.becomeView([], "array", 0);

  // The rewritten program calls these.
  const iterable = (value) => !isView(value) || Array.isArray(value) ? value : ask("builtin", "Array.from", [value]);
  hooks.key = (key) => key === "length" ? "$liopLength" : key;
  hooks.spread = (value) => {
    const list = iterable(value);
    if (!isView(list)) return list;
    const token = {};
    held.set(token, { t: "spread", n: held.get(list).n });
    return [token];
  };
  hooks.loop = (site, count, access, overKeys, value) => {
    const source = overKeys ? value : iterable(value);
    if (!isView(source)) return source;
    ask("loop", "", [new Site(site, count, access), source]);
    return [];
  };
  // count returns whether the loop is still to run.
  hooks.count = (site, count, access, from, to, lists) => {
    if (from > 2) return true;
    for (const read of lists) {
      let list;
      try { list = read(); } catch { continue; }
      if (!isView(list) || !Array.isArray(list)) continue;
      const length = list.$liopLength;
      if (from === 0 && Object.is(to, length)) return ask("loop", "", [new Site(site, count, access), list]);
      if (length > 64 && to >= length - 2) ask("range", "", []);
    }
    return true;
  };
  define(globalThis, "$liop", hooks);
  defineProperty(Object.prototype, "$liopLength", { get() { return this.length; }, set(n) { isView(this) ? misuse("writing its length") : this.length = n; } });
  const holdsAny = (list) => list.some((item) => held.has(item));
  define(Array.prototype, "$liopArray", function () {
    return this.some((item) => held.get(item)?.t === "spread") ? ask("array", "", this) : this;
  });

  // The built-ins that take a list hand a view on.
  for (const [owner, names] of Object.entries({ Array: "from", Object: "keys values entries groupBy fromEntries", Map: "groupBy" })) {
    for (const name of names.split(" ")) {
      const native = globalThis[owner][name], takesList = !["keys", "values", "entries"].includes(name);
      define(globalThis[owner], name, function (...args) {
        if (takesList) args[0] = iterable(args[0]);
        return isView(args[0]) ? ask("builtin", `${owner}.${name}`, args) : apply(native, this, args);
      });
    }
  }
  define(globalThis, "Set", new Proxy(Set, {
    construct: (target, args, self) => isView(args[0]) ? ask("builtin", "new Set", args) : construct(target, args, self),
  }));
  for (const [owner, name] of [[Object, "getOwnPropertyNames"], [Object, "hasOwn"], [Reflect, "get"], [Reflect, "ownKeys"]]) {
    const native = owner[name];
    define(owner, name, (...args) => isView(args[0]) ? misuse(name) : apply(native, owner, args));
  }
  const { concat, flat, map, push } = Array.prototype;
  const joined = (parts) => ask("method", "concat", [[], ...parts]);
  define(Array.prototype, "concat", function (...args) { return holdsAny(args) ? ask("method", "concat", [this, ...args]) : apply(concat, this, args); });
  define(Array.prototype, "flat", function (depth = 1) { return depth >= 1 && holdsAny(this) ? joined(this) : apply(flat, this, [depth]); });
  define(Array.prototype, "flatMap", function (...args) { return apply(map, this, args).flat(); });

  const applyInBatches = kit.apply;
  kit.apply = (f, self, list) => {
    const args = isView(list) ? hooks.spread(list) : list;
    if (!Array.isArray(args) || !args.some((item) => held.get(item)?.t === "spread") || isView(self)) return applyInBatches(f, self, args);
    if (f === Math.max || f === Math.min) return ask("builtin", `Math.${f.name}`, args);
    if (f === push || f === Array.prototype.concat) return ask("method", f === push ? "push" : "concat", [self, ...args]);
    misuse("spreading it into a function's arguments");
  };
  kit.nameBuiltins();
  // The lifter could not see through a proxy, nor that Math had been changed.
  Object.freeze(Math);
  delete globalThis.Proxy;
}
