// QuickJS has no locales, and ignores them in silence. This gives the common
// en-US forms as V8 does, and throws on the rest.
(kit) => {
  const unsupported = (what) => {
    throw new RangeError(`${what} is not supported here; use "en-US" with simple options, toFixed or toISOString`);
  };
  const check = (locale, options = {}, allowed = {}) => {
    if (locale !== undefined && !/^(en|en-us|default)?$/i.test(locale)) unsupported(`the locale ${locale}`);
    for (const [name, value] of Object.entries(options)) {
      if (value !== undefined && !allowed[name]?.test(value)) unsupported(`the option ${name}: ${value}`);
    }
    return options;
  };

  // Rounds the shortest decimal form half away from zero, as ICU does; toFixed rounds the binary one.
  const scaled = (x, decimals) => {
    if (typeof x === "bigint") return x * 10n ** BigInt(decimals);
    const [mantissa, exponent] = x.toExponential().split("e");
    const digits = mantissa.replace(".", "");
    const shift = Number(exponent) + 1 - digits.length + decimals;
    const unit = 10n ** BigInt(Math.abs(shift));
    return shift >= 0 ? BigInt(digits) * unit : (BigInt(digits) + unit / 2n) / unit;
  };
  const currencies = { USD: "$", EUR: "€", GBP: "£", JPY: "¥" };
  const numberOptions = {
    style: /^(decimal|percent|currency)$/, currency: /^(USD|EUR|GBP|JPY)$/, useGrouping: /^(true|false)$/,
    minimumFractionDigits: /^1?\d$|^20$/, maximumFractionDigits: /^1?\d$|^20$/,
  };
  const formatNumber = (x, locale, options) => {
    const { style, currency, useGrouping, minimumFractionDigits, maximumFractionDigits } = check(locale, options, numberOptions);
    const money = style === "currency", percent = style === "percent";
    if (money && !currency) throw new TypeError("the currency style needs a currency");
    const usual = money && currency !== "JPY" ? 2 : 0;
    const least = Number(minimumFractionDigits ?? Math.min(usual, maximumFractionDigits ?? usual));
    const most = Number(maximumFractionDigits ?? Math.max(least, money || percent ? usual : 3));
    if (least > most) throw new RangeError("maximumFractionDigits is below minimumFractionDigits");
    const negative = x < 0 || Object.is(x, -0);
    let text = x !== x ? "NaN" : "∞";
    if (typeof x === "bigint" || isFinite(x)) {
      const digits = String(scaled(negative ? -x : x, most + (percent ? 2 : 0))).padStart(most + 1, "0");
      const whole = digits.slice(0, digits.length - most);
      const fraction = digits.slice(digits.length - most).replace(/0+$/, "").padEnd(least, "0");
      text = (useGrouping === false ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",")) + (fraction && "." + fraction);
    }
    return (negative ? "-" : "") + (money ? currencies[currency] : "") + text + (percent ? "%" : "");
  };

  const months = "January February March April May June July August September October November December".split(" ");
  const weekdays = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
  const dateOptions = { timeZone: /^UTC$/, weekday: /^(long|short)$/, month: /^(long|short)$/, day: /^numeric$/, year: /^numeric$/ };
  const formatDate = (fallback) => function (locale, options) {
    const { weekday, month, day, year } = check(locale, options, dateOptions);
    if (isNaN(this)) return "Invalid Date";
    if (this.getFullYear() < 1583) unsupported("a date before 1583");
    if (!(weekday || month || day || year)) return fallback(this);
    if (!month && [weekday, day, year].filter(Boolean).length > 1 || weekday && month && !day) unsupported("this mix of date parts");
    const name = (names, i, width) => width && (width === "long" ? names[i] : names[i].slice(0, 3));
    const join = (separator, ...parts) => parts.filter(Boolean).join(separator);
    const monthDay = join(" ", name(months, this.getMonth(), month), day && this.getDate());
    return join(", ", name(weekdays, this.getDay(), weekday), join(day ? ", " : " ", monthDay, year && this.getFullYear()));
  };
  const numericDate = (d) => `${d.getMonth() + 1}/${d.getDate()}/${d.getFullYear()}`;

  const collatorOptions = { numeric: /^(true|false)$/, sensitivity: /^(base|variant)$/ };
  const compare = (a, b, locale, options) => {
    let flags = 0;
    if (locale !== undefined || options !== undefined) {
      const { numeric, sensitivity } = check(locale, options, collatorOptions);
      flags = (numeric ? 1 : 0) | (sensitivity === "base" ? 2 : 0);
    }
    return a === b ? 0 : Number(kit.host("compare", `${a}`.replaceAll("\0", ""), `${b}`.replaceAll("\0", ""), flags));
  };

  for (const { prototype } of [Number, BigInt]) {
    kit.define(prototype, "toLocaleString", function (locale, options) { return formatNumber(this.valueOf(), locale, options); });
  }
  for (const prototype of [Array.prototype, Object.getPrototypeOf(Int8Array.prototype)]) {
    kit.define(prototype, "toLocaleString", function (locale, options) {
      return Array.from(this, (item) => item?.toLocaleString(locale, options) ?? "").join();
    });
  }
  kit.define(Date.prototype, "toLocaleDateString", formatDate(numericDate));
  kit.define(Date.prototype, "toLocaleString", formatDate(() => unsupported("a local time of day")));
  kit.define(Date.prototype, "toLocaleTimeString", () => unsupported("a local time of day"));
  kit.define(String.prototype, "localeCompare", function (that, locale, options) { return compare(this, that, locale, options); });
  kit.define(String.prototype, "toLocaleLowerCase", function (locale) { return check(locale) && this.toLowerCase(); });
  kit.define(String.prototype, "toLocaleUpperCase", function (locale) { return check(locale) && this.toUpperCase(); });
  kit.define(globalThis, "Intl", {
    NumberFormat: function (locale, options) {
      return { format: (x) => formatNumber(typeof x === "bigint" ? x : Number(x), locale, options) };
    },
    DateTimeFormat: function (locale, options) {
      return { format: (date = Date.now()) => new Date(date).toLocaleDateString(locale, options) };
    },
    Collator: function (locale, options) {
      return { compare: (a, b) => compare(a, b, locale, options) };
    },
  });
}
