"use strict";
// The saved fit's arithmetic for one setting. Names follow the classes in swathe/surrogates and swathe/prediction.

const ARRAYS = { "<f4": Float32Array, "<f8": Float64Array, "<i4": Int32Array };

function revive(key, item) {
  if (item?.bytes !== undefined && ARRAYS[item.array]) {
    const flat = new ARRAYS[item.array](Uint8Array.from(atob(item.bytes), (c) => c.charCodeAt(0)).buffer);
    const [rows, width] = item.shape;
    return width === undefined ? Array.from(flat) : times(rows, (n) => flat.subarray(n * width, (n + 1) * width));
  }
  return typeof item?.number === "string" ? Number(item.number) : item;
}

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const sum = (values) => values.reduce((a, b) => a + b, 0);
const dot = (one, other) => one.reduce((total, value, n) => total + value * other[n], 0);
const clip = (value, low, high) => Math.min(Math.max(value, low), high);
const argmax = (values) => values.indexOf(Math.max(...values));
const cell = (row, n) => (typeof row === "number" ? row : row[n]);
const product = (vector, matrix) =>
  times(matrix[0]?.length ?? 1, (n) => vector.reduce((total, value, row) => total + value * cell(matrix[row], n), 0));

const OPERATIONS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "//": (a, b) => Math.floor(a / b),
  "%": (a, b) => a - b * Math.floor(a / b),
  "**": Math.pow,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "==": (a, b) => a === b || (typeof a !== "string" && typeof b !== "string" && +a === +b),
  "!=": (a, b) => !OPERATIONS["=="](a, b),
  and: (...all) => all.every(Boolean),
  or: (...all) => all.some(Boolean),
  not: (a) => !a,
  if: (condition, a, b) => +(condition ? a : b),
  quotient: (a, b) => Math.trunc(a / b),
  remainder: (a, b) => a % b,
  ratio: (a, b) => (+a === 0 ? 0 : a / b),
  round: (a) => (Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a)),
};

function evaluate(expression, setting) {
  if (typeof expression !== "object" || expression === null) return expression;
  if (expression.class === "Name") return setting.get(expression.name);
  const values = expression.args.map((part) => evaluate(part, setting));
  const [a, b] = values;
  // People mean decimal arithmetic, in which 0.1 + 0.2 <= 0.3.
  if (/^[<>=!]/.test(expression.function) && Math.abs(a - b) < 4e-15 * Math.abs(a)) values[0] = b;
  return (OPERATIONS[expression.function] ?? Math[expression.function])(...values);
}

function basisValues(basis, inputs) {
  if (basis.levels) {
    const level = argmax(inputs.slice(basis.column, basis.column + basis.levels));
    const contrast = (n) => (level <= n ? 1 : level === n + 1 ? -(n + 1) : 0) / Math.sqrt((n + 1) * (n + 2));
    return times(basis.levels - 1, (n) => contrast(n) * Math.sqrt(basis.levels));
  }
  const place = inputs[basis.column], within = clip(place, ...basis.reach), values = [0, 1];
  basis.recurrence.forEach(([centre, norm], n) => {
    values.push(((within - centre) * values[n + 1] - (n ? basis.recurrence[n - 1][1] : 0) * values[n]) / norm);
  });
  if (basis.recurrence.length) values[2] += (place - within) / basis.recurrence[0][1];
  return values.slice(2);
}

const matern = (square) => (1 + Math.sqrt(5 * square) + (5 * square) / 3) * Math.exp(-Math.sqrt(5 * square));

const FUNCTIONS = {
  Regression({ parts, magnifies, offset, scale }, inputs) {
    const fractions = inputs.filter((_, n) => magnifies[n]).map((value) => (clip(value, -1, 1) + 1) / 2);
    const ends = [...fractions, ...fractions.map((near) => 1 - near)].map((near) => Math.log(near + 0.01) / 2 + 0.5);
    return parts.flatMap((part) => call(part, [...inputs, ...ends])).map((value, n) => value * scale + offset[n]);
  },
  Quadratic({ weights, offset }, inputs) {
    const crossed = weights.length > inputs.length ? inputs.flatMap((a, n) => inputs.slice(n).map((b) => a * b)) : [];
    return product([...inputs, ...crossed], weights).map((value, n) => value + cell(offset, n));
  },
  Network: ({ weights, biases }, inputs) =>
    weights.reduce((layer, matrix, depth) => {
      const active = depth ? layer.map((value) => Math.max(value, 0)) : layer;
      return product(active, matrix).map((value, n) => value + biases[depth][n]);
    }, inputs),
  KernelSum({ kernel, length_scales, centres, weights, offset }, inputs) {
    const covariances = centres.map((centre) => {
      const square = sum(inputs.map((value, n) => ((value - centre[n]) / length_scales[n]) ** 2));
      return kernel === "Gaussian" ? Math.exp(-square) : matern(square);
    });
    return product(covariances, weights).map((value) => value + offset);
  },
  Chaos({ bases, terms, weights, offset }, inputs) {
    const values = bases.map((basis) => basisValues(basis, inputs));
    return [offset + dot(terms.map((term) => term.reduce((all, [n, m]) => all * values[n][m], 1)), weights)];
  },
  ProductSum({ bases, weighted, weights }, inputs) {
    const factors = bases.map((basis, n) => product(basisValues(basis, inputs), weighted[n]));
    return product(weights.map((_, n) => factors.reduce((all, factor) => all * (1 + (factor[n] ?? 0)), 1)), weights);
  },
  UnevenSum({ kernel, centres, weights }, inputs) {
    const { bases, shares, bumps } = kernel, constant = shares.reduce((all, share) => all * (1 - share), 1);
    const place = ({ column, levels }, point) => (levels ? argmax(point.slice(column, column + levels)) : point[column]);
    const deviation = (point) => {
      const squares = bumps.centres.map((centre) => sum(centre.map((value, n) => (value - point[n]) ** 2)));
      const heights = [...squares.map((s) => Math.exp(-s / (2 * bumps.width ** 2))), ...point.map((v) => clip(v, -1, 1)), 1];
      return Math.exp(kernel.usual[0] + 3.5 * Math.tanh(product(heights, kernel.swings)[0] / 3.5));
    };
    const own = deviation(inputs);
    const covariances = centres.map((centre) => {
      const gaps = bases.map((b) => Math.min((place(b, inputs) - place(b, centre)) ** 2, b.levels ? 1 : Infinity));
      const bell = (n) => 1 - shares[n] + shares[n] * Math.exp(-gaps[n] / (2 * kernel.smooth_scales[n] ** 2));
      const smooth = (gaps.reduce((all, _, n) => all * bell(n), 1) - constant) / (1 - constant);
      const rough = matern(sum(gaps.map((gap, n) => gap / kernel.rough_scales[n] ** 2)));
      return 4 + kernel.smooth_variance * smooth + own * deviation(centre) * rough;
    });
    return [dot(covariances, weights)];
  },
  Trees({ roots, columns, thresholds, children, leaves, divisor, offset }, inputs) {
    const reached = roots.map((node) => {
      while (node >= 0) node = children[node][+(inputs[columns[node]] > thresholds[node])];
      return leaves[-1 - node];
    });
    return times(leaves[0].length, (n) => sum(reached.map((leaf) => leaf[n])) / divisor + offset);
  },
};
const call = (fitted, inputs) => FUNCTIONS[fitted.class](fitted, inputs);

function withinBounds({ lower, upper }, estimate) {
  const below = ({ value, refuted }, values) => {
    const low = Math.min(...values), high = Math.max(...values);
    return low - refuted > high - low ? values : values.map((each) => Math.min(each, value));
  };
  return below(upper, below(lower, estimate.map((value) => -value)).map((value) => 0 - value));
}

function restored({ knots: [values, scale], linear }, place) {
  if (!linear) place = clip(place, scale[0], scale.at(-1));
  const n = clip(scale.findLastIndex((knot) => knot <= place), 0, scale.length - 2);
  const value = values[n] + ((place - scale[n]) / (scale[n + 1] - scale[n])) * (values[n + 1] - values[n]);
  return !linear && Math.abs(value) > 1e280 ? value * Infinity : value;
}

const READOUTS = {
  Readout(readout, outcome, means, errors) {
    const mean = means[readout.column], error = errors[readout.column];
    const ends = [0, ...readout.margins].map((margin) => restored(readout, mean + error * margin));
    const estimate = withinBounds(outcome.bounds, ends);
    if (outcome.is_number) return { estimate };
    let above = 1;
    const probabilities = readout.edges.map((edge, n) => {
      const distance = (mean - edge) / error, before = above;
      const odds = dot([1, clip(distance, -3, 3), Math.asinh(distance)], readout.curves[n]);
      above = Math.min(above, 1 / (1 + Math.exp(-odds)));
      return before - above;
    });
    probabilities.push(above);
    if (outcome.reversed) probabilities.reverse();
    const chosen = argmax(probabilities.map((chance, n) => chance / (outcome.counts[n] || Infinity)));
    return { estimate, probabilities, chosen };
  },
  LabelReadout({ curve, weights }, outcome, means) {
    const odds = means.map((share, n) => dot([clip(share, -1, 2), Math.log(clip(share, 0.01, 1))], curve) + curve[2 + n]);
    const sizes = odds.map((each) => Math.exp(each - Math.max(...odds)));
    const probabilities = sizes.map((size) => size / sum(sizes));
    return { probabilities, chosen: argmax(probabilities.map((chance, n) => chance * weights[n])) };
  },
};

function predict(data, setting, outcome) {
  const plain = data.columns.map(([name, level]) => +(level === null ? setting.get(name) : setting.get(name) === level));
  const fit = data.fits.find((each) => (each.forest ? each.outcome === outcome.name : Object.hasOwn(each.readouts, outcome.name)));
  if (!fit) return null;
  if (fit.forest) {
    const values = call(fit.forest, plain), { size, origin } = outcome.units;
    if (outcome.is_number) return { estimate: withinBounds(outcome.bounds, [values[0] * size + origin]) };
    return { probabilities: values, chosen: argmax(values) };
  }
  const { encoder, members, uncertainty } = fit.surrogate, readout = fit.readouts[outcome.name];
  const slacks = data.slacks.map((slack) => evaluate(slack, setting)).map((value) => (isFinite(value) ? value : 0));
  const inputs = [...plain.map((value, n) => (data.columns[n][2] ? Math.log(value) : value)), ...slacks].map(
    (value, n) => clip((2 * (value - encoder.low[n])) / encoder.span[n] - 1, -1e6, 1e6),
  );
  const means = product(members.map(() => 1 / members.length), members.map((member) => call(member, inputs)));
  const errors = call(uncertainty, [...inputs, ...means.map((mean, n) => (mean - members[0].offset[n]) / members[0].scale)]);
  return READOUTS[readout.class](readout, outcome, means, errors);
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Four digits, or as many as it takes to tell a value from others this near.
function rounded(value, span = Math.abs(value)) {
  const digits = clip(3 + Math.ceil(Math.log10(Math.abs(value) / span) || 0), 4, 15);
  return String(+value.toPrecision(digits));
}

function addSlider(parent, parameter, setting, update) {
  const { name, levels, log } = parameter, row = add(parent, "label");
  const position = (value) => (levels ? Math.max(0, levels.indexOf(value)) : log ? Math.log10(value) : value);
  const range = levels ? { min: 0, max: levels.length - 1, step: 1 } : parameter;
  const [min, max] = [range.min, range.max].map((end) => (levels ? end : position(end)));
  add(row, "span", { textContent: parameter.label });
  const slider = add(row, "input", { type: "range", name, min, max, step: range.step });
  const box = levels ? add(row, "output") : add(row, "input", { type: "number", step: range.step, ariaLabel: parameter.label });
  const choose = (value) => {
    setting.set(name, levels ? levels[position(value)] : clip(value, range.min, range.max));
    box.value = levels ? parameter.texts[position(value)] : setting.get(name);
    update();
  };
  const slid = () => {
    const place = slider.valueAsNumber;
    choose(levels ? levels[place] : log ? +rounded(10 ** place, Math.min(10 ** place, range.max - range.min)) : place);
  };
  slider.addEventListener("input", slid);
  box.addEventListener("change", () => {
    slider.value = position(isNaN(box.valueAsNumber) ? setting.get(name) : clip(box.valueAsNumber, range.min, range.max));
    log && !isNaN(box.valueAsNumber) ? choose(box.valueAsNumber) : slid();
  });
  slider.value = position(levels ? parameter.start : +rounded(parameter.start, range.max - range.min));
  return slid;
}

function describe(outcome, { estimate, probabilities, chosen }) {
  const [value, low, high] = (estimate ?? []).map((each) => rounded(each, estimate[2] - estimate[1] || undefined));
  const interval = low === undefined ? "" : `${low} to ${high}`;
  if (outcome.is_number) return [value, interval];
  const chance = `probability ${(100 * probabilities[chosen]).toFixed(1)}%`;
  return [outcome.classes[chosen], estimate ? `${chance}; ${outcome.value} ${value} (${interval})` : chance];
}

const data = JSON.parse(document.getElementById("explorer-data").textContent, revive);
const explorer = document.getElementById("explorer"), setting = new Map();
const sliders = add(explorer, "div", { className: "sliders" }), panel = add(explorer, "div", { ariaLive: "polite" });

function update() {
  if (setting.size < data.parameters.length) return;
  const reasons = data.outside.filter(([condition]) => evaluate(condition, setting)).map(([, reason]) => reason);
  panel.replaceChildren();
  const table = add(panel, "table");
  for (const outcome of data.outcomes) {
    const row = add(table, "tr"), answer = predict(data, setting, outcome);
    add(row, "th", { textContent: outcome.label });
    const cells = answer ? describe(outcome, answer) : ["", "Its fit is too large for this page; ask swathe predict."];
    cells.forEach((textContent) => add(row, "td", { textContent }));
    Object.assign(row.dataset, { outcome: outcome.name, answer: JSON.stringify(answer) });
  }
  const textContent = `No measured score applies to this setting: ${[...new Set(reasons)].join("; ")}.`;
  if (reasons.length) add(panel, "p", { className: "outside", textContent });
}

data.parameters.map((parameter) => addSlider(sliders, parameter, setting, update)).forEach((slid) => slid());
