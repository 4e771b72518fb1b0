import type { Stack } from '../../stack/index.js';
import { KubeError } from '../../stack/kube-rest.js';
import type { Intent } from '../intent.js';
import type { Random } from '../random.js';

export interface OperationContext {
  stack: Stack;
  intent: Intent;
  random: Random;
  /** A number that no earlier call gave. */
  serial: () => number;
  /** Sends the signal `resync`, if Temporal answers. */
  resync: (workflowId: string) => Promise<void>;
}

export interface Step {
  about: string;
  /** Tells Kubernetes. It is repeated while the API server is away, so it must be safe to repeat. */
  tell?: () => Promise<unknown>;
}

/** Changes the intent and Hetzner's side at once. Undefined if there is nothing to do it to. */
export type Begin = (context: OperationContext) => Step | undefined;

export interface Operation {
  name: string;
  weight: number;
  begin: Begin;
}

/** Takes a refusal with this status for a sign that the work is done already. */
export async function unless<T>(status: number, request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof KubeError && error.status === status) return undefined;
    throw error;
  }
}
