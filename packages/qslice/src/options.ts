// The options, and their checks.

export interface Policy {
  stopWithin: number;
  duty: number;
}

export function checkKeys(options: unknown, keys: readonly string[]): void {
  if (typeof options !== "object" || options === null) {
    throw new TypeError(`qslice: the options must be an object with ${keys.join(", ")}, and are ${show(options)}`);
  }
  const unknown = Object.keys(options).find((key) => !keys.includes(key));
  if (unknown) throw new TypeError(`qslice: there is no option "${unknown}" here. The options are ${keys.join(", ")}`);
}

export function show(value: unknown): string {
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}

export function checkNumber(name: string, value: unknown, least: number, most: number, unit: string): number {
  if (typeof value === "number" && value >= least && value <= most) return value;
  const Kind = typeof value === "number" ? RangeError : TypeError;
  throw new Kind(`qslice: ${name} must be ${unit} from ${least} to ${most}, and is ${show(value)}`);
}

export function checkPolicy({ stopWithin, duty = 1 }: Partial<Policy>): Policy {
  return {
    stopWithin: checkNumber("stopWithin", stopWithin, 0.1, 3_600_000, "a number of milliseconds"),
    duty: checkNumber("duty", duty, 0.01, 1, "a share"),
  };
}

export function checkFunction(name: string, value: unknown): void {
  if (typeof value !== "function") throw new TypeError(`qslice: ${name} must be a function, and is ${show(value)}`);
}

export function checkSignal(signal: unknown): void {
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw new TypeError("qslice: signal must be an AbortSignal, such as an AbortController's `signal`");
  }
}
