// A small convolutional network and a small language model in ONNX's format. The numbers are the fields of onnx.proto.

import { seeded } from "./kit.js";

function varint(value) {
  const bytes = [];
  for (; value > 127; value >>>= 7) bytes.push((value & 127) | 128);
  return [...bytes, value];
}

const number = (field, value) => [...varint(field << 3), ...varint(value)];
const bytes = (field, ...parts) => [...varint((field << 3) | 2), ...varint(parts.flat().length), ...parts.flat()];
const text = (field, value) => bytes(field, [...new TextEncoder().encode(value)]);
const [FLOAT, INT64, INT, INTS] = [1, 7, 2, 7];
const attributes = Object.entries({ dilations: [1, 1], kernel_shape: [3, 3], pads: [1, 1, 1, 1], strides: [1, 1] })
  .map(([name, values]) => bytes(5, text(1, name), ...values.map((value) => number(8, value)), number(20, INTS)));

export function randomFloats(length, seed, scale) {
  const draw = seeded(seed);
  return Float32Array.from({ length }, () => (draw(2001) / 1000 - 1) * scale);
}

/** An input or an output. A size may be a name. */
function value(field, name, shape, type = FLOAT) {
  const sizes = shape?.map((size) => bytes(1, typeof size === "string" ? text(2, size) : number(1, size)));
  return bytes(field, text(1, name), bytes(2, bytes(1, number(1, type), ...(sizes ? [bytes(2, ...sizes)] : []))));
}

const node = (type, inputs, output, ...more) => bytes(1, ...inputs.map((input) => text(1, input)), text(2, output), text(4, type), ...more);
const constant = (name, shape, data, type = FLOAT) => bytes(5, ...shape.map((size) => number(1, size)), number(2, type), text(8, name), bytes(9, [...new Uint8Array(data.buffer)]));
const model = (graph) => Uint8Array.from([...number(1, 8), ...bytes(7, ...graph), ...bytes(8, number(2, 17))]);

/** Its input `x0` has the shape [1, channels, side, side]. */
export function convnet(layers, channels, side) {
  const graph = [text(2, "convnet"), value(11, "x0", [1, channels, side, side]), value(12, `x${layers}`)];
  for (let layer = 0; layer < layers; layer++) {
    const weights = randomFloats(channels * channels * 9, layer, Math.sqrt(0.7 / channels));
    graph.push(
      node("Conv", [`x${layer}`, `w${layer}`], `c${layer}`, ...attributes),
      node("Relu", [`c${layer}`], `x${layer + 1}`),
      constant(`w${layer}`, [channels, channels, 3, 3], weights),
    );
  }
  return model(graph);
}

/** A decoder with random weights, one head of attention in each layer, and a cache of keys and values, as transformers.js expects. */
export function decoder(layers, width, words) {
  const matrix = (name, rows, columns, scale) => constant(name, [rows, columns], randomFloats(rows * columns, graph.length, scale));
  const graph = [text(2, "decoder"), ...["input_ids", "attention_mask"].map((name) => value(11, name, ["batch_size", `${name}_length`], INT64))];
  graph.push(matrix("embedding", words, width, 1), constant("heads", [1], BigInt64Array.of(1n), INT64),
    node("Gather", ["embedding", "input_ids"], "embedded"), node("Unsqueeze", ["embedded", "heads"], "x0"));
  const transposed = bytes(5, text(1, "perm"), ...[0, 1, 3, 2].map((axis) => number(8, axis)), number(20, INTS));
  for (let layer = 0; layer < layers; layer++) {
    const [x, own] = [`x${layer}`, (name) => `${name}${layer}`];
    for (const part of ["key", "value"]) {
      const [past, present] = [`past_key_values.${layer}.${part}`, `present.${layer}.${part}`];
      graph.push(value(11, past, ["batch_size", 1, "past_sequence_length", width]), value(12, present),
        matrix(own(`${part} weights`), width, width, 0.5 / Math.sqrt(width)), node("MatMul", [x, own(`${part} weights`)], own(part)),
        node("Concat", [past, own(part)], present, bytes(5, text(1, "axis"), number(3, 2), number(20, INT))));
    }
    graph.push(node("Transpose", [`present.${layer}.key`], own("keys"), transposed), node("MatMul", [x, own("keys")], own("scores")),
      node("Softmax", [own("scores")], own("shares")), node("MatMul", [own("shares"), `present.${layer}.value`], own("attended")),
      node("Add", [x, own("attended")], own("sum")), matrix(own("weights"), width, width, 3 / Math.sqrt(width)),
      node("MatMul", [own("sum"), own("weights")], own("product")), node("Tanh", [own("product")], `x${layer + 1}`));
  }
  graph.push(node("Squeeze", [`x${layers}`, "heads"], "last"), matrix("unembedding", width, words, 1), node("MatMul", ["last", "unembedding"], "logits"), value(12, "logits"));
  return model(graph);
}
