// Turns a result into JSON without losing anything in silence. The reply is the
// JSON, then a line for each note.
(kit) => {
  const { stringify } = JSON;
  const { keys, setPrototypeOf } = Object;
  const { isArray, from } = Array;
  const maxNotes = 5;

  kit.encode = (result) => {
    if (result === undefined) {
      throw new Error("the program returned nothing; end it with `return result;` or declare `function liop_main(env)`");
    }
    const path = [], notes = [];
    let changed = 0, room = kit.maxResult;

    const here = () => "result" + path.map((key) =>
      typeof key === "number" ? `[${key}]` : /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${stringify(key)}]`).join("");
    const toNull = (what) => {
      if (++changed <= maxNotes) notes.push(`${here()} was ${what} and is null`);
      return null;
    };
    const child = (key, value) => {
      path.push(key);
      const copy = plain(value);
      path.pop();
      return copy;
    };
    const list = (items) => {
      if (items.length > room) kit.host("result too large");
      const copy = [];
      for (let i = 0; i < items.length; i++) copy.push(child(i, items[i]));
      return copy;
    };
    const object = (names, read) => {
      const copy = setPrototypeOf({}, null);
      for (const name of names) {
        const value = read(name), key = String(name).toWellFormed();
        if (value !== undefined) copy[key] = child(key, value);
      }
      return copy;
    };
    const map = (entries) => {
      const names = from(entries.keys());
      const distinct = names.every((name) => Object(name) !== name) && new Set(names.map(String)).size === names.length;
      return distinct ? object(names, (name) => entries.get(name)) : list(from(entries));
    };

    function plain(value) {
      if (--room < 0) kit.host("result too large");
      switch (typeof value) {
        case "number": return value - value === 0 ? value : toNull(value);
        case "string": return value.toWellFormed();
        case "boolean": return value;
        case "bigint": return String(value);
        case "undefined": return null;
        case "function": case "symbol": return toNull(`a ${typeof value}`);
      }
      if (value === null) return null;
      if (path.length >= kit.maxNesting) {
        throw new Error(`the result contains itself or nests over ${kit.maxNesting} deep; return a flatter one`);
      }
      if (value instanceof Date && isNaN(value)) return toNull("an invalid Date");
      if (typeof value.toJSON === "function") return child("toJSON", value.toJSON());
      if (isArray(value)) return list(value);
      if (value instanceof Map) return map(value);
      if (typeof value[Symbol.iterator] === "function" && !(value instanceof String)) return list(from(value));
      if (value instanceof Promise) throw new Error(`${here()} is a Promise that is not settled; await it, or leave out \`async\``);
      if (value instanceof Error || value instanceof RegExp) return String(value);
      if (value instanceof Number || value instanceof String || value instanceof Boolean) return plain(value.valueOf());
      return object(keys(value), (name) => value[name]);
    }

    const json = stringify(plain(result));
    if (changed > maxNotes) notes.push(`${changed - maxNotes} more values became null`);
    return notes.length ? json + "\n" + notes.join("\n") : json;
  };
}
