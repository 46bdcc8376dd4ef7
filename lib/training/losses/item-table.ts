// The vectors and biases against which a sampled softmax scores its queries.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../../base/errors';
import { replace } from '../../tfjs/tracing/replace';
import type { Criterion } from './criterion';

export interface ItemTable {
  readonly items: number;
  readonly width: number;
  readonly weights: readonly tf.Variable[];
  /** Some items' vectors, [ids, width]. Their gradient touches those items alone. */
  vectors(ids: tf.Tensor): tf.Tensor;
  readonly bias?: tf.Variable;
  /** Every item's score without its bias, for queries [count, width]. */
  products(queries: tf.Tensor): tf.Tensor;
  readonly around?: Criterion['around'];
}

function fromRows(table: tf.Variable, bias: unknown): ItemTable {
  const [items, width] = table.shape as [number, number];
  if (bias !== undefined && !(bias instanceof tf.Variable && `${bias.shape}` === `${items}`)) {
    throw new ConfigurationError(
      `The bias of sampledSoftmax must be a variable of shape [${items}], with one value for each item.`,
    );
  }
  return {
    items,
    width,
    weights: bias ? [table, bias] : [table],
    bias,
    vectors: (ids) => tf.gather(table, ids),
    products: (queries) => tf.matMul(queries, table, false, true),
  };
}

/** While the model runs for the loss, the layer hands on its input, so the scores are never formed. */
function settingAside(layer: tf.layers.Layer): Criterion['around'] {
  return (predict, output) => {
    const handedOn: tf.Tensor[] = [];
    const undo = replace(layer, 'call', () => (input) => {
      handedOn.push([input].flat()[0].clone());
      return handedOn.at(-1)!;
    });
    try {
      const prediction = predict();
      if (handedOn.length === 1 && prediction.outputs[output] === handedOn[0]) return prediction;
    } catch (error) {
      // A later layer fails on what is handed on.
      if (handedOn.length === 0 || layer.outboundNodes.length === 0) throw error;
    } finally {
      undo();
    }
    throw new ConfigurationError(
      `sampledSoftmax takes the place of the dense layer "${layer.name}", so that layer must give ` +
        `output ${output} of the model, and be used nowhere else. End the model with it.`,
    );
  };
}

function fromDense(layer: tf.layers.Layer, [kernel, bias]: tf.Variable[]): ItemTable {
  const { activation, activityRegularizer } = layer.getConfig();
  if (!['linear', 'softmax'].includes(activation as string) || activityRegularizer) {
    throw new ConfigurationError(
      `sampledSoftmax never forms the output of the layer "${layer.name}", so it can have no ` +
        'activity regulariser, and no activation but softmax. Leave those out.',
    );
  }
  const [width, items] = kernel.shape as [number, number];
  return {
    items,
    width,
    weights: bias ? [kernel, bias] : [kernel],
    bias,
    // Items are columns here. A gradient stays sparse for what is gathered along a first axis only.
    vectors: (ids) =>
      tf.stack(
        tf.unstack(kernel).map((row) => tf.gather(row, ids)),
        1,
      ),
    products: (queries) => tf.matMul(queries, kernel),
    around: settingAside(layer),
  };
}

export function itemTable(table: unknown, bias: unknown): ItemTable {
  if (table instanceof tf.Variable && table.rank === 2 && table.dtype === 'float32')
    return fromRows(table, bias);
  const kind = table instanceof tf.layers.Layer && table.getClassName();
  if (kind !== 'Embedding' && kind !== 'Dense') {
    const given =
      table instanceof tf.Tensor
        ? `a ${table instanceof tf.Variable ? 'variable' : 'tensor'} of shape [${table.shape}]`
        : kind || describe(table);
    throw new ConfigurationError(
      'The table of sampledSoftmax must be a variable of shape [items, width], an embedding layer ' +
        `or a dense layer with a unit for each item, got ${given}.`,
    );
  }
  const layer = table as tf.layers.Layer;
  if (!layer.built) {
    throw new ConfigurationError(
      `The layer "${layer.name}" has no weights yet. Put it in the model before calling sampledSoftmax.`,
    );
  }
  const variables = layer.weights.map((weight) => weight.read() as tf.Variable);
  if (kind === 'Embedding') return fromRows(variables[0], bias);
  if (bias === undefined) return fromDense(layer, variables);
  throw new ConfigurationError(
    'A dense layer brings its own bias to sampledSoftmax. Leave bias out.',
  );
}
