// The layers in plain loops, over one sequence as an array of rows.
export const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
export const add = (x, y) => x.map((row, i) => row.map((value, j) => value + y[i][j]));
export const times = (x, kernel, bias?) =>
  x.map((row) =>
    kernel[0].map(
      (_, j) =>
        (bias?.[j] ?? 0) +
        dot(
          row,
          kernel.map((line) => line[j]),
        ),
    ),
  );
const project = (w, name, x) => times(x, w[`${name}_kernel`], w[`${name}_bias`]);

export const weightsOf = (layer) =>
  Object.fromEntries(
    layer.weights.map((weight) => [
      weight.originalName.split('/').at(-1),
      weight.read().arraySync(),
    ]),
  );

export function norm(x, gamma, beta, epsilon) {
  return x.map((row) => {
    const mean = beta ? row.reduce((a, b) => a + b) / row.length : 0;
    const centred = row.map((value) => value - mean);
    const size = Math.sqrt(dot(centred, centred) / row.length + epsilon);
    return centred.map((value, j) => (value / size) * gamma[j] + (beta?.[j] ?? 0));
  });
}

export function attend(
  w,
  x,
  context,
  { numHeads, causal = false, prefix = '', shown = undefined },
) {
  const q = project(w, `${prefix}query`, x);
  const [k, v] = ['key', 'value'].map((name) => project(w, prefix + name, context));
  const depth = q[0].length / numHeads;
  const mixed = q.map((query, i) =>
    query.map((_, column) => {
      const head = (row) => row.slice(column - (column % depth)).slice(0, depth);
      const odds = k.map((key, j) =>
        (causal && j > i) || (shown && !shown[j])
          ? 0
          : Math.exp(dot(head(query), head(key)) / Math.sqrt(depth)),
      );
      return (
        dot(
          odds,
          v.map((row) => row[column]),
        ) / (odds.reduce((a, b) => a + b) || 1)
      );
    }),
  );
  return project(w, `${prefix}output`, mixed);
}

const ACTIVATIONS = {
  relu: (x) => Math.max(x, 0),
  gelu_new: (x) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3))),
};

export function block(
  w,
  x,
  context,
  { numHeads, causal, activation, normFirst = true, epsilon = 1e-5 },
) {
  const activate = (rows) => rows.map((row) => row.map(ACTIVATIONS[activation]));
  const parts = {
    attention: (y) => attend(w, y, y, { numHeads, causal }),
    ...(context && { cross: (y) => attend(w, y, context, { numHeads, prefix: 'cross_' }) }),
    feed_forward: (y) => project(w, 'down', activate(project(w, 'up', y))),
  };
  return Object.entries(parts).reduce((y, [name, part]) => {
    const normed = (z) => norm(z, w[`${name}_gamma`], w[`${name}_beta`], epsilon);
    return normFirst ? add(y, part(normed(y))) : normed(add(y, part(y)));
  }, x);
}

/** For one example [channels, positions]. */
export function groupNorm(x, groups, gamma, beta, epsilon) {
  const size = x.length / groups;
  return x.map((row, channel) => {
    const values = x
      .slice(channel - (channel % size))
      .slice(0, size)
      .flat();
    const mean = values.reduce((a, b) => a + b) / values.length;
    const variance = values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length;
    return row.map(
      (value) => ((value - mean) / Math.sqrt(variance + epsilon)) * gamma[channel] + beta[channel],
    );
  });
}
