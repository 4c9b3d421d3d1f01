// A small convolutional network in ONNX's format. The numbers are the fields of onnx.proto.

import { seeded } from "./kit.js";

function varint(value) {
  const bytes = [];
  for (; value > 127; value >>>= 7) bytes.push((value & 127) | 128);
  return [...bytes, value];
}

const number = (field, value) => [...varint(field << 3), ...varint(value)];
const bytes = (field, ...parts) => [...varint((field << 3) | 2), ...varint(parts.flat().length), ...parts.flat()];
const text = (field, value) => bytes(field, [...new TextEncoder().encode(value)]);
const [FLOAT, INTS] = [1, 7];
const attributes = Object.entries({ dilations: [1, 1], kernel_shape: [3, 3], pads: [1, 1, 1, 1], strides: [1, 1] })
  .map(([name, values]) => bytes(5, text(1, name), ...values.map((value) => number(8, value)), number(20, INTS)));

export function randomFloats(length, seed, scale) {
  const draw = seeded(seed);
  return Float32Array.from({ length }, () => (draw(2001) / 1000 - 1) * scale);
}

/** Its input `x0` has the shape [1, channels, side, side]. */
export function convnet(layers, channels, side) {
  const value = (field, name, shape) => {
    return bytes(field, text(1, name), bytes(2, bytes(1, number(1, FLOAT), ...(shape ? [bytes(2, ...shape.map((size) => bytes(1, number(1, size))))] : []))));
  };
  const graph = [text(2, "convnet"), value(11, "x0", [1, channels, side, side]), value(12, `x${layers}`)];
  for (let layer = 0; layer < layers; layer++) {
    const weights = randomFloats(channels * channels * 9, layer, Math.sqrt(0.7 / channels));
    graph.push(
      bytes(1, text(1, `x${layer}`), text(1, `w${layer}`), text(2, `c${layer}`), text(4, "Conv"), ...attributes),
      bytes(1, text(1, `c${layer}`), text(2, `x${layer + 1}`), text(4, "Relu")),
      bytes(5, ...[channels, channels, 3, 3].map((size) => number(1, size)), number(2, FLOAT), text(8, `w${layer}`), bytes(9, [...new Uint8Array(weights.buffer)])),
    );
  }
  return Uint8Array.from([...number(1, 8), ...bytes(7, ...graph), ...bytes(8, number(2, 17))]);
}
