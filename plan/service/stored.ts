// Lotse keeps its records of a Service in status conditions. They outlast Temporal's database, cost no write to Hetzner,
// and cannot be forged by whoever may edit the Service.
import type { z } from 'zod';
import type { Condition, Service } from '../../kube/objects.js';
import { printable } from '../../lib/text.js';

/** Undefined if it is absent or cannot be read. Hetzner's labels then lead to the same resources again. */
export function readStored<T>({ conditions }: Service, type: string, schema: z.ZodType<T>): T | undefined {
  const text = conditions.find((condition) => condition.type === type)?.message;
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function storedCondition(type: string, value: object): Condition {
  return { type, status: 'True', reason: 'Recorded', message: printable(JSON.stringify(value)) };
}
