// What every program finds around it. Each script here is one function of
// `kit`, the object that they share and that no program can reach.
(kit) => {
  const { apply, defineProperty } = Reflect;
  const { parse } = JSON;

  kit.define = (target, name, value) => defineProperty(target, name, { value, writable: true, configurable: true });

  const quiet = () => {};
  kit.define(globalThis, "console", { log: quiet, info: quiet, warn: quiet, error: quiet, debug: quiet, table: quiet });

  // The engine's own generator would restart from the snapshot on every call.
  let a = 0, b = 0, c = 0, d = 1;
  kit.define(Math, "random", () => {
    const t = (a + b + d) | 0;
    d = (d + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + t) | 0;
    return (t >>> 0) / 2 ** 32;
  });

  // QuickJS refuses a call with more than 65,534 arguments, so these take theirs in batches.
  const batch = 8192;
  const inBatches = (step) => (f, self, args) => {
    let result = apply(f, self, args.slice(0, batch));
    for (let i = batch; i < args.length; i += batch) result = step(f, self, result, args.slice(i, i + batch));
    return result;
  };
  const fold = inBatches((f, self, result, args) => f(result, ...args));
  const wide = new Map([
    [Math.max, fold], [Math.min, fold], [Math.hypot, fold], [Object.assign, fold],
    [Array.prototype.push, inBatches((f, self, _, args) => apply(f, self, args))],
    [Array.prototype.concat, inBatches((f, _, result, args) => apply(f, result, args))],
    [String.fromCharCode, inBatches((f, self, result, args) => result + apply(f, self, args))],
  ]);
  kit.apply = (f, self, args) =>
    args.length > batch && wide.has(f) ? wide.get(f)(f, self, Array.isArray(args) ? args : Array.from(args)) : apply(f, self, args);
  kit.define(Function.prototype, "apply", function (self, args) { return kit.apply(this, self, args ?? []); });
  kit.define(Object.prototype, "$liopCall", function (name, args) { return kit.apply(this[name], this, args); });

  let outcome;
  kit.start = (program, params, seed) => {
    [a, b, c] = parse(seed);
    kit.define(globalThis, "records", kit.records);
    outcome = { value: program({ records: kit.records, params: parse(params) }) };
    if (!(outcome.value instanceof Promise)) return kit.finish();
    outcome.value.then((value) => { outcome = { value }; }, (error) => { outcome = { error }; });
    return "";
  };
  kit.finish = () => {
    if ("error" in outcome) throw outcome.error;
    return kit.encode(outcome.value);
  };
}
